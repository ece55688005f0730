#include "help.h"
#include "terminal.h"

#include <string.h>

enum { PAGE_WIDTH = 80, FLAG_WIDTH = 18 };

static void print_flags(unsigned wanted, FILE *stream) {
    fputs("\nOptions:\n", stream);
    for (const flag *flag = flags; flag < flags + flag_count; flag++) {
        if (!(flag->commands & wanted))
            continue;
        char letter[] = {'-', flag->letter, ',', ' ', '\0'}, spelling[40];
        snprintf(spelling, sizeof spelling, "%s--%s %s", flag->letter ? letter : "", flag->name,
                 flag->value ? flag->value : "");
        const char *margin = spelling;
        if (strlen(spelling) > FLAG_WIDTH) {
            fprintf(stream, "  %s\n", spelling);
            margin = "";
        }
        for (const char *line = flag->help; *line; margin = "") {
            int length = (int)strcspn(line, "\n");
            fprintf(stream, "  %-*s %.*s\n", FLAG_WIDTH, margin, length, line);
            line += length + (line[length] != '\0');
        }
    }
}

static void print_overview(FILE *stream) {
    fputs("onnxmend tells you what is wrong with an ONNX model, repairs it, and shows that\n"
          "it still computes what you meant.\n\n"
          "Usage: onnxmend COMMAND [OPTIONS]\n\nCommands:\n",
          stream);
    for (const command *command = commands; command < commands + NO_COMMAND; command++) {
        char usage[40];
        snprintf(usage, sizeof usage, "%s %s", command->name, command->operands);
        fprintf(stream, "  %-20s %s\n", usage, command->summary);
    }
    fputs("\nWhere to start:\n"
          "  It does not load           onnxmend fix model.onnx\n"
          "  It fails at another size   onnxmend fix model.onnx --dynamic x:0=batch\n"
          "  The numbers are wrong      onnxmend diff model.onnx original.onnx\n"
          "  Float16 breaks it          onnxmend fix model.onnx --half --data sample.npz\n"
          "  My runtime refuses it      onnxmend fix model.onnx --target openvino\n",
          stream);
    print_flags(~0u, stream);
    fputs("\nExit status:\n"
          "  0  sound, or fully repaired\n"
          "  1  faults were found or are left, or the data does not match\n"
          "  2  bad usage, or an unusable file\n\n"
          "Environment:\n"
          "  ONNXMEND_ORT_LIBRARY  ONNX Runtime's shared library, if it is not found\n"
          "  NO_COLOR              turns colour off\n\n"
          "See onnxmend COMMAND --help for one command's options and examples.\n",
          stream);
}

void print_help(command_id id, FILE *stream) {
    if (id == NO_COMMAND) {
        print_overview(stream);
        return;
    }
    const command *command = &commands[id];
    fprintf(stream, "%s.\n\nUsage: onnxmend %s %s [OPTIONS]\n\n%s\n", command->summary,
            command->name, command->operands, command->details);
    print_flags(1u << id, stream);
    fprintf(stream, "\nExamples:\n%s\n", command->examples);
}

static void print_wrapped(const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        if (length > PAGE_WIDTH) {
            size_t cut = PAGE_WIDTH;
            while (cut && text[cut] != ' ')
                cut--;
            length = cut ? cut : strcspn(text, " \n");
        }
        printf("%.*s\n", (int)length, text);
        text += length + (text[length] != '\0');
    }
}

static void print_json_member(const char *opening, const char *key, const char *text) {
    printf("%s\"%s\":\"", opening, key);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            printf("\\%c", *text);
        else if ((unsigned char)*text < ' ')
            printf("\\u%04x", *text);
        else
            putchar(*text);
    }
    putchar('"');
}

static void print_code(const request *request, const char *code) {
    if (request->format == ONNXMEND_FORMAT_JSON) {
        print_json_member("{", "code", code);
        print_json_member(",", "title", onnxmend_code_title(code));
        print_json_member(",", "explanation", onnxmend_code_explanation(code));
        puts("}");
    } else if (request->operand_count) {
        bool color = wants_color(request, stdout);
        printf("%s%s%s: %s\n\n", color ? "\033[1m" : "", code, color ? "\033[0m" : "",
               onnxmend_code_title(code));
        print_wrapped(onnxmend_code_explanation(code));
    } else {
        printf("%-26s %s\n", code, onnxmend_code_title(code));
    }
}

int explain(const request *request) {
    if (request->format != ONNXMEND_FORMAT_TEXT && request->format != ONNXMEND_FORMAT_JSON) {
        complain("explain prints text or json");
        return EXIT_UNUSABLE;
    }
    if (!request->operand_count) {
        for (size_t i = 0; onnxmend_code_name(i); i++)
            print_code(request, onnxmend_code_name(i));
        return EXIT_SOUND;
    }
    // The library words the refusal of an unknown code, with the nearest known one.
    const char *code = request->operands[0];
    if (onnxmend_options_ignore(request->options, code) != ONNXMEND_OK) {
        complain("%s", onnxmend_options_error(request->options));
        return EXIT_UNUSABLE;
    }
    print_code(request, code);
    return EXIT_SOUND;
}
