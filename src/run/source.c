#include "run/source.h"

#include "io/model.h"

static om_str next_line(om_str *text) {
    size_t end = om_str_find(*text, "\n");
    om_str line = om_str_slice(*text, 0, end);
    *text = om_str_slice(*text, end == SIZE_MAX ? end : end + 1, text->len);
    return om_str_ends(line, "\r") ? om_str_slice(line, 0, line.len - 1) : line;
}

static size_t run_of(om_str text, size_t from, const char *characters) {
    size_t at = from;
    while (at < text.len && text.ptr[at] && strchr(characters, text.ptr[at]))
        at++;
    return at - from;
}

static om_str after(om_str text, size_t count) {
    return om_str_slice(text, count, text.len);
}

static size_t take_number(om_str *text) {
    size_t digits = run_of(*text, 0, "0123456789"), number = 0;
    for (size_t i = 0; i < digits && i < 9; i++)
        number = number * 10 + (size_t)(text->ptr[i] - '0');
    *text = after(*text, digits);
    return number;
}

static bool is_library(om_str path) {
    static const char *const MARKS[] = {"site-packages", "dist-packages",  "/lib/python",
                                        "<frozen ",      "<eval_with_key", "/onnxmend/torch"};
    for (size_t i = 0; i < OM_COUNT(MARKS); i++)
        if (om_str_find(path, MARKS[i]) != SIZE_MAX)
            return true;
    return false;
}

// A model from an installed package is still better than PyTorch's own plumbing.
static int relevance(const om_source *frame) {
    if (!frame->line)
        return 0;
    if (!is_library(frame->path))
        return 3;
    bool in_torch = om_str_find(frame->path, "/torch/") != SIZE_MAX ||
                    om_str_find(frame->path, "\\torch\\") != SIZE_MAX ||
                    om_str_starts(frame->path, "<");
    return in_torch ? 1 : 2;
}

// File "PATH", line N[, in FUNCTION]
static bool parse_file_line(om_str line, om_source *frame) {
    static const char OPEN[] = "File \"", CLOSE[] = "\", line ";
    line = after(line, run_of(line, 0, " "));
    size_t end = om_str_find(line, CLOSE);
    if (!om_str_starts(line, OPEN) || end == SIZE_MAX)
        return false;
    *frame = (om_source){.path = om_str_slice(line, sizeof OPEN - 1, end)};
    line = after(line, end + sizeof CLOSE - 1);
    frame->line = take_number(&line);
    if (om_str_starts(line, ", in "))
        frame->function = after(line, 5);
    return true;
}

// PATH(N): FUNCTION, or PATH:N:COLUMN
static om_source parse_traced_line(om_str line) {
    size_t close = om_str_find(line, "): "), open = close;
    if (close != SIZE_MAX) {
        while (open > 0 && line.ptr[open] != '(')
            open--;
        om_str number = om_str_slice(line, open + 1, close);
        return (om_source){.path = om_str_slice(line, 0, open),
                           .line = take_number(&number),
                           .function = after(line, close + 3)};
    }
    size_t suffix = om_str_find(line, ".py:");
    if (suffix == SIZE_MAX)
        return (om_source){0};
    om_str number = after(line, suffix + 4);
    return (om_source){.path = om_str_slice(line, 0, suffix + 3), .line = take_number(&number)};
}

static void set_excerpt(om_source *frame, om_str code) {
    frame->excerpt = after(code, run_of(code, 0, " \t"));
}

// If `line` underlines `code`, takes both.
static bool take_underline(om_source *frame, om_str code, om_str line) {
    size_t start = run_of(line, 0, " \t"), width = run_of(line, start, "~^");
    om_str rest = after(line, start + width);
    if (!width || (rest.len && !om_str_starts(rest, " <--- HERE")))
        return false;
    set_excerpt(frame, code);
    size_t indent = code.len - frame->excerpt.len;
    if (start >= indent && start < code.len) {
        frame->column = start - indent;
        frame->width = width < code.len - start ? width : code.len - start;
    }
    return true;
}

// A Python traceback lists the innermost frame last; TorchScript's forms list it first.
static om_source parse_frames(om_str text, bool innermost_last) {
    om_source best = {0}, frame = {0};
    om_str previous = {0};
    bool headed = false;
    while (text.len) {
        om_str line = next_line(&text);
        om_source fresh;
        bool is_header = parse_file_line(line, &fresh);
        if (is_header || !headed) {
            if (relevance(&frame) > relevance(&best) - innermost_last)
                best = frame;
            frame = is_header ? fresh : parse_traced_line(line);
            headed = is_header;
        } else if (!frame.width && !take_underline(&frame, previous, line) && innermost_last &&
                   !frame.excerpt.len) {
            set_excerpt(&frame, line);
        }
        previous = line;
    }
    if (relevance(&frame) > relevance(&best) - innermost_last)
        best = frame;
    return best.line ? best : (om_source){0};
}

// The part of "/encoder/0/Conv" before the operator.
static om_str scope_in_name(om_str name) {
    if (!om_str_starts(name, "/"))
        return (om_str){0};
    while (name.ptr[name.len - 1] != '/')
        name.len--;
    return om_str_slice(name, 0, name.len - 1);
}

// The innermost module in ": Net/encoder: Encoder/encoder.0: Linear/linear: aten.linear.default".
static om_str scope_in_namespace(om_str path) {
    om_str module = {0};
    for (size_t end; (end = om_str_find(path, "/")) != SIZE_MAX; path = after(path, end + 1))
        module = om_str_slice(path, 0, end);
    size_t colon = om_str_find(module, ": ");
    return colon == 0 ? after(module, 2) : om_str_slice(module, 0, colon);
}

om_source om_node_source(const om_node *node) {
    if (node && !node->source.len)
        node = node->origin;
    if (!node)
        return (om_source){0};
    om_str trace = om_node_metadata(node, "pkg.torch.onnx.stack_trace");
    om_source source = parse_frames(trace.len ? trace : om_node_doc(node), trace.len > 0);
    source.scope = scope_in_namespace(om_node_metadata(node, "namespace"));
    if (!source.scope.len)
        source.scope = scope_in_name(node->name);
    return source;
}
