#include "terminal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const double QUIET_SECONDS = 0.5, REDRAW_SECONDS = 0.1;

__attribute__((format(printf, 2, 0))) static void say(const char *prefix, const char *format,
                                                      va_list arguments) {
    char line[2048], safe[4096];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "%s%s\n", prefix, onnxmend_printable(line, safe, sizeof safe));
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

static bool is_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

bool wants_color(const request *request, FILE *stream) {
    if (request->color != COLOR_AUTO)
        return request->color == COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && is_terminal(stream);
}

static bool print(onnxmend_report *const *reports, size_t count, onnxmend_format format,
                  FILE *stream) {
    const char *text = onnxmend_reports_render(reports, count, format);
    if (!text)
        return complain("out of memory");
    fputs(text, stream);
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
    struct stat named, open;
    // Nothing is mixed up in /dev/null.
    return stat(path, &named) == 0 && fstat(fileno(stream), &open) == 0 &&
           named.st_dev == open.st_dev && named.st_ino == open.st_ino &&
           (!S_ISCHR(open.st_mode) || isatty(fileno(stream)));
}

bool keep_report_apart(request *request) {
    if (!request->output || request->dry_run || !leads_to(request->output, stdout))
        return true;
    if (isatty(STDOUT_FILENO))
        return complain("-o %s is the terminal, and a model is binary: name a file, or use a pipe",
                        request->output);
    if (leads_to(request->output, stderr))
        return complain("-o %s takes both standard output and standard error, so the report would "
                        "end up in the model",
                        request->output);
    request->report_stream = stderr;
    return true;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

progress progress_start(void) {
    return (progress){.started = now(), .enabled = is_terminal(stderr)};
}

void progress_show(void *state, const char *message) {
    progress *line = state;
    if (!message) {
        if (line->visible)
            fputs("\r\033[K", stderr);
        line->visible = false;
        return;
    }
    double time = now();
    if (!line->enabled || time - line->started < QUIET_SECONDS ||
        (line->visible && time - line->drawn < REDRAW_SECONDS))
        return;
    // A line that wraps cannot be erased.
    char safe[160];
    struct winsize window;
    size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
    size_t room = columns > 20 ? columns - 10 : 70;
    onnxmend_printable(message, safe, room < sizeof safe ? room : sizeof safe);
    fprintf(stderr, "\r\033[K[%3.0f s] %s", time - line->started, safe);
    line->visible = true;
    line->drawn = time;
}
