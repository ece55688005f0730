#include "report/command.h"

#include "base/os.h"

#include <inttypes.h>

static void add_word(om_text *command, const char *flag, const char *word) {
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@";
    om_text_printf(command, " %s", flag);
    if (!word[strspn(word, PLAIN)]) {
        om_text_add(command, om_str_of(word));
        return;
    }
    if (om_os.quotes_double) {
        om_text_printf(command, "\"%s\"", word);
        return;
    }
    om_text_add(command, om_str_of("'"));
    for (; *word; word++)
        om_text_add(command, *word == '\'' ? om_str_of("'\\''") : (om_str){word, 1});
    om_text_add(command, om_str_of("'"));
}

const char *om_fix_command(om_ctx *ctx, const char *path, const char *target,
                           const om_options *options) {
    om_text command = {.ctx = ctx};
    add_word(&command, path[0] == '-' ? "onnxmend fix ./" : "onnxmend fix ", path);
    if (target)
        add_word(&command, "--target ", target);
    if (options->strict)
        add_word(&command, "--strict", "");
    if (options->fold_if)
        add_word(&command, "--fold-if", "");
    if (options->half)
        add_word(&command, "--half", "");
    if (options->opset)
        om_text_printf(&command, " --opset %" PRId64, options->opset);
    if (options->ir)
        om_text_printf(&command, " --ir %" PRId64, options->ir);
    for (size_t i = 0; i < options->dynamic.count; i++) {
        om_dynamic_axis axis = options->dynamic.items[i];
        add_word(&command, "--dynamic ",
                 om_format(ctx, "%s:%" PRId64 "=%s", axis.input, axis.axis, axis.name));
    }
    for (size_t i = 0; i < options->dims.count; i++) {
        om_pinned_dim pin = options->dims.items[i];
        add_word(&command, "--dim ", om_format(ctx, "%s=%" PRId64, pin.name, pin.size));
    }
    for (size_t i = 0; i < options->ignored.count; i++)
        add_word(&command, "--ignore ", options->ignored.items[i]);
    for (size_t i = 0; i < options->chosen.count; i++)
        om_text_printf(&command, " --choose %zu", options->chosen.items[i]);
    return command.bytes + 1;
}
