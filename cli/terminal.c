#include "terminal.h"

#include "base/os_process.h"

#include <stdlib.h>

static const double QUIET_SECONDS = 0.5, REDRAW_SECONDS = 0.1;

OM_PRINTF(2, 0) static void say(const char *prefix, const char *format, va_list arguments) {
    char line[2048], safe[4096];
    vsnprintf(line, sizeof line, format, arguments);
    fputs(prefix, stderr);
    om_console_print(stderr, onnxmend_printable(line, safe, sizeof safe));
    fputc('\n', stderr);
}

bool complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("error: ", format, arguments);
    va_end(arguments);
    return false;
}

void hint(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("   ", format, arguments);
    va_end(arguments);
}

bool suggest(const char *prefix, const char *misspelt, const char *const *words, size_t count) {
    const char *nearest = onnxmend_nearest(misspelt, words, count);
    if (nearest)
        hint("did you mean %s%s?", prefix, nearest);
    return nearest != NULL;
}

char *copy_of(const char *text) {
    char *copy = malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

bool wants_color(const request *request, FILE *stream) {
    if (request->color != COLOR_AUTO)
        return request->color == COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && om_console_takes_escapes(stream);
}

static bool print(onnxmend_report *const *reports, size_t count, onnxmend_format format,
                  FILE *stream) {
    const char *text = onnxmend_reports_render(reports, count, format);
    if (!text)
        return complain("out of memory");
    om_console_print(stream, text);
    return true;
}

static bool print_text(const request *request, onnxmend_report *report, FILE *stream) {
    bool color = wants_color(request, stream);
    return print(&report, 1, color ? ONNXMEND_FORMAT_COLOR_TEXT : ONNXMEND_FORMAT_TEXT, stream);
}

int print_reports(const request *request, onnxmend_report *const *reports, size_t count) {
    bool as_text = request->format == ONNXMEND_FORMAT_TEXT;
    bool printed = as_text || print(reports, count, request->format, request->report_stream);
    int worst = EXIT_SOUND;
    for (size_t i = 0; i < count; i++) {
        int code = onnxmend_report_exit_code(reports[i]);
        worst = code > worst ? code : worst;
        if (code == EXIT_UNUSABLE) {
            fflush(stdout); // keeps the order where both streams go to one place
            print_text(request, reports[i], stderr);
        } else if (as_text) {
            printed &= print_text(request, reports[i], request->report_stream);
        }
    }
    return printed ? worst : EXIT_UNUSABLE;
}

static bool leads_to(const char *path, FILE *stream) {
    om_os_info open = om_console_describe(stream);
    // Nothing is mixed up in /dev/null.
    return om_os_same(om_os_stat(path), open) &&
           (!open.is_device || om_console_is_terminal(stream));
}

bool keep_report_apart(request *request) {
    if (!request->output || request->dry_run || !leads_to(request->output, stdout))
        return true;
    if (om_console_is_terminal(stdout))
        return complain("-o %s is the terminal, and a model is binary: name a file, or use a pipe",
                        request->output);
    if (leads_to(request->output, stderr))
        return complain("-o %s takes both standard output and standard error, so the report would "
                        "end up in the model",
                        request->output);
    request->report_stream = stderr;
    return true;
}

progress progress_start(void) {
    return (progress){.started = om_os_clock(), .enabled = om_console_takes_escapes(stderr)};
}

void progress_show(void *state, const char *message) {
    progress *line = state;
    if (!message) {
        if (line->visible)
            fputs("\r\033[K", stderr);
        line->visible = false;
        return;
    }
    double time = om_os_clock();
    if (!line->enabled || time - line->started < QUIET_SECONDS ||
        (line->visible && time - line->drawn < REDRAW_SECONDS))
        return;
    // A line that wraps cannot be erased.
    char safe[160];
    size_t columns = om_console_columns();
    size_t room = columns > 20 ? columns - 10 : 70;
    onnxmend_printable(message, safe, room < sizeof safe ? room : sizeof safe);
    fprintf(stderr, "\r\033[K[%3.0f s] ", time - line->started);
    om_console_print(stderr, safe);
    line->visible = true;
    line->drawn = time;
}
