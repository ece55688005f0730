#include "report/diagram.h"

// In pixels, for a 12 px monospace font.
enum {
    CHARACTER = 8,
    BOX_HEIGHT = 44,
    ROW_HEIGHT = 72,
    MARGIN = 56,
    PADDING = 12,
    SHORTEST_EDGE = 64
};
enum { MOST_BOXES = 7, LONGEST_LABEL = 18 };

typedef struct box {
    const om_hop *hop; // NULL for the nodes that are left out
    const char *title, *name;
    size_t x, width, edge; // `edge` is the length of the arrow after it, if any
} box;

// The end of a long name tells most: "/encoder/layers.0/attention/Concat_3".
static const char *shortened(om_ctx *ctx, const char *text) {
    size_t length = text ? strlen(text) : 0;
    if (length <= LONGEST_LABEL)
        return text ? text : "";
    const char *tail = text + length - (LONGEST_LABEL - 2);
    while ((*tail & 0xc0) == 0x80)
        tail++;
    return om_format(ctx, "..%s", tail);
}

static size_t width_of(const char *first, const char *second) {
    size_t a = first ? om_escaped_width(om_str_of(first)) : 0;
    size_t b = second ? om_escaped_width(om_str_of(second)) : 0;
    return (a > b ? a : b) * CHARACTER + (size_t)2 * PADDING;
}

static size_t lay_out(om_ctx *ctx, const om_entry *entry, box *boxes) {
    size_t hops = entry->path.count, count = hops < MOST_BOXES ? hops : MOST_BOXES, x = MARGIN;
    for (size_t i = 0; i < count; i++) {
        box *box = &boxes[i];
        const om_hop *hop = &entry->path.items[i > MOST_BOXES / 2 ? hops - (count - i) : i];
        if (hops > MOST_BOXES && i == MOST_BOXES / 2)
            *box = (struct box){.title = om_format(ctx, "%zu more", hops - count + 1), .name = ""};
        else
            *box = (struct box){.hop = hop,
                                .title = shortened(ctx, hop->op_type),
                                .name = shortened(ctx, hop->node)};
        box->x = x;
        box->width = width_of(box->title, box->name);
        size_t label = box->hop ? width_of(hop->before, hop->after) : 0;
        if (i + 1 < count || hop->before)
            box->edge = label > SHORTEST_EDGE ? label : SHORTEST_EDGE;
        x += box->width + box->edge;
    }
    return count;
}

static void put_box(om_page *page, const box *box, size_t top, const char *style,
                    const char *role) {
    size_t middle = box->x + box->width / 2;
    om_put(page, "<g class=\"node %r\"><title>%s</title>", style, box->hop ? box->hop->node : NULL);
    om_put(page, "<rect x=\"%z\" y=\"%z\" width=\"%z\" height=\"%z\" rx=\"6\"/>", box->x, top,
           box->width, (size_t)BOX_HEIGHT);
    om_put(page, "<text class=\"op\" x=\"%z\" y=\"%z\">%s</text>", middle, top + 18, box->title);
    om_put(page, "<text x=\"%z\" y=\"%z\">%s</text>", middle, top + 35, box->name);
    if (role)
        om_put(page, "<text class=\"role\" x=\"%z\" y=\"%z\">%r</text>", middle, top - 5, role);
    om_put(page, "</g>");
}

static void put_edge(om_page *page, const box *box, size_t top, bool repaired) {
    const om_hop *hop = box->hop;
    const char *before = hop ? hop->before : NULL, *after = hop && hop->after ? hop->after : before;
    bool changes = before && strcmp(before, after) != 0;
    size_t from = box->x + box->width, y = top + BOX_HEIGHT / 2;
    om_put(page, "<g class=\"edge%r\"><title>%s</title>",
           !changes   ? ""
           : repaired ? " good"
                      : " bad",
           hop ? hop->value : NULL);
    om_put(page, "<path d=\"M%z %zh%zm-7-4l7 4l-7 4\"/>", from, y, box->edge - 2);
    om_put(page, "<text x=\"%z\" y=\"%z\">%s</text></g>", from + box->edge / 2, y - 8,
           repaired ? after : before);
}

static void put_row(om_page *page, const box *boxes, size_t count, bool repaired) {
    size_t top = 20 + (repaired ? (size_t)ROW_HEIGHT : 0);
    const char *row = repaired ? "after" : "before";
    om_put(page, "<g class=\"%r\"><text class=\"row\" x=\"0\" y=\"%z\">%r</text>", row,
           top + BOX_HEIGHT / 2 + 4, row);
    for (size_t i = 0; i < count; i++) {
        const char *role = i == 0 ? "cause" : i + 1 == count ? "symptom" : NULL;
        if (repaired || !role)
            put_box(page, &boxes[i], top, "", NULL);
        else
            put_box(page, &boxes[i], top, "bad", role);
        if (boxes[i].edge)
            put_edge(page, &boxes[i], top, repaired);
    }
    om_put(page, "</g>");
}

void om_put_diagram(om_page *page, const om_entry *entry) {
    box boxes[MOST_BOXES];
    size_t count = lay_out(page->text.ctx, entry, boxes);
    if (!count)
        return;
    const box *last = &boxes[count - 1];
    om_put(page,
           "<div class=\"path\"><svg role=\"img\" aria-label=\"the path from cause to symptom\" "
           "width=\"%z\" height=\"%z\">",
           last->x + last->width + last->edge + 2, (size_t)ROW_HEIGHT * (entry->fixed ? 2 : 1));
    put_row(page, boxes, count, false);
    if (entry->fixed)
        put_row(page, boxes, count, true);
    om_put(page, "</svg></div>\n");
}
