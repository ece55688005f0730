// The error of each value on a logarithmic axis, in the order of the graph.
#include "report/differences.h"

#include <math.h>

enum {
    WIDTH = 960,
    HEIGHT = 290,
    LEFT = 64,
    RIGHT = 944,
    TOP = 34,
    BOTTOM = 252,
    MOST_LABELLED = 3
};
// Powers of ten. Errors outside lie on the edge.
enum { LOWEST = -8, HIGHEST = 1 };

const char om_error_plot_style[] =
    ".onnxmend .plot { margin: .8rem 0; overflow-x: auto }\n"
    ".onnxmend .plot svg { width: 100%; min-width: 40rem; height: auto }\n"
    ".onnxmend .plot line { stroke: var(--rule) }\n"
    ".onnxmend .plot polyline { fill: none; stroke: var(--soft); stroke-opacity: .45 }\n"
    ".onnxmend .plot circle { fill: var(--tone) }\n"
    ".onnxmend .plot .tick { text-anchor: end }\n"
    ".onnxmend .plot .bad line { stroke: var(--tone); stroke-dasharray: 3 3 }\n"
    ".onnxmend .plot .bad text { fill: var(--tone); font-weight: 700; stroke: var(--paper); "
    "stroke-width: 4px; paint-order: stroke }\n";

static size_t x_of(size_t index, size_t count) {
    return LEFT + (size_t)lround((RIGHT - LEFT) * ((double)index + 0.5) / (double)count);
}

static size_t y_of(double error) {
    double power = fmin(fmax(error > 0 ? log10(error) : LOWEST, LOWEST), HIGHEST);
    return BOTTOM - (size_t)lround((BOTTOM - TOP) * (power - LOWEST) / (HIGHEST - LOWEST));
}

static void put_axes(om_page *page) {
    for (int power = LOWEST; power < HIGHEST; power += 2) {
        size_t y = y_of(pow(10, power));
        om_put(page, "<line x1=\"%z\" x2=\"%z\" y1=\"%z\" y2=\"%z\"/>", (size_t)LEFT, (size_t)RIGHT,
               y, y);
        om_put(page, "<text class=\"tick\" x=\"%z\" y=\"%z\">%r</text>\n", (size_t)LEFT - 8, y + 4,
               power ? om_format(page->text.ctx, "%s1e%d", power == LOWEST ? "&#8804;" : "", power)
                     : "1");
    }
    om_put(page,
           "<text x=\"%z\" y=\"%z\">error of each value against the reference, from the inputs to "
           "the outputs</text>\n",
           (size_t)(LEFT + RIGHT) / 2, (size_t)HEIGHT - 12);
}

static void put_point(om_page *page, const om_measured *point, size_t x, const char *radius) {
    om_put(page, "<circle cx=\"%z\" cy=\"%z\" r=\"%r\"><title>%s (%s): %r</title></circle>", x,
           y_of(point->error), radius, point->node, point->op_type,
           om_format(page->text.ctx, "%.2g", point->error));
}

// Labels stand on rows of their own, on the side that has room, and show the end of a long name.
static void put_culprit(om_page *page, const om_measured *point, size_t x, size_t number) {
    enum { LONGEST = 56, ROW = 14 };
    size_t top = ROW * (number < MOST_LABELLED ? number + 1 : MOST_LABELLED + 1);
    om_put(page, "<g class=\"bad\"><line x1=\"%z\" x2=\"%z\" y1=\"%z\" y2=\"%z\"/>", x, x, top - 10,
           (size_t)BOTTOM);
    put_point(page, point, x, "5");
    size_t length = strlen(point->node), from = length > LONGEST ? length - LONGEST : 0;
    while ((point->node[from] & 0xc0) == 0x80)
        from++;
    bool is_left = x > WIDTH / 2;
    if (number < MOST_LABELLED)
        om_put(page, "<text class=\"%r\" x=\"%z\" y=\"%z\">%r%s</text>", is_left ? "tick" : "row",
               is_left ? x - 8 : x + 8, top, from ? "..." : "", point->node + from);
    om_put(page, "</g>\n");
}

bool om_has_error_plot(const om_report *const *reports, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (reports[i]->errors.count)
            return true;
    return false;
}

void om_put_error_plot(om_page *page, const om_report *report) {
    const om_measured *points = report->errors.items;
    size_t count = report->errors.count;
    if (!count)
        return;
    om_put(page,
           "<div class=\"plot\"><svg viewBox=\"0 0 %z %z\" role=\"img\" aria-label=\"The error "
           "along the graph\">\n",
           (size_t)WIDTH, (size_t)HEIGHT);
    put_axes(page);
    om_put(page, "<polyline points=\"");
    for (size_t i = 0; i < count; i++)
        om_put(page, "%z,%z ", x_of(i, count), y_of(points[i].error));
    om_put(page, "\"/>\n<g>");
    for (size_t i = 0; i < count; i++)
        if (!points[i].is_culprit)
            put_point(page, &points[i], x_of(i, count), "2.5");
    om_put(page, "</g>\n");
    for (size_t i = 0, number = 0; i < count; i++)
        if (points[i].is_culprit)
            put_culprit(page, &points[i], x_of(i, count), number++);
    om_put(page, "</svg></div>\n");
}
