#include "arguments.h"
#include "terminal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// One bit of a mask for each.
enum { MOST_FLAGS = 32 };

static const flag *find_flag(const char *name, size_t length) {
    for (size_t i = 0; i < flag_count; i++)
        if (strlen(flags[i].name) == length && memcmp(flags[i].name, name, length) == 0)
            return &flags[i];
    return NULL;
}

static const flag *find_letter(char letter) {
    for (size_t i = 0; i < flag_count; i++)
        if (flags[i].letter == letter)
            return &flags[i];
    return NULL;
}

static bool unknown_flag(const char *word) {
    const char *names[MOST_FLAGS];
    for (size_t i = 0; i < flag_count; i++)
        names[i] = flags[i].name;
    const char *start = word + strspn(word, "-");
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    complain("unknown option '%s'", word);
    if (!suggest("--", name, names, flag_count))
        hint("see onnxmend --help");
    return false;
}

// Reads the option at words[*at], and moves past its value. Marks it in `seen`.
static bool read_flag(request *request, om_paths words, size_t *at, uint32_t *seen) {
    const char *word = words.items[*at];
    const flag *flag;
    const char *value = NULL;
    if (word[1] == '-') {
        size_t length = strcspn(word + 2, "=");
        flag = find_flag(word + 2, length);
        if (word[2 + length])
            value = word + 3 + length;
    } else {
        // "-output" is a missing dash, not the file "utput".
        flag = word[2] && word[2] != '=' ? NULL : find_letter(word[1]);
        if (word[2])
            value = word + 3;
    }
    if (!flag)
        return unknown_flag(word);
    if (value && !flag->value)
        return complain("--%s takes no value", flag->name);
    if (!value && flag->value && *at + 1 < words.count &&
        strncmp(words.items[*at + 1], "--", 2) != 0)
        value = words.items[++*at];
    if (flag->value && (!value || !*value))
        return complain("--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    *seen |= 1u << (flag - flags);
    return flag->apply(request, flag, value);
}

static bool read_command(request *request, const char *word) {
    const char *names[NO_COMMAND];
    for (command_id id = 0; id < NO_COMMAND; id++) {
        names[id] = commands[id].name;
        if (strcmp(word, names[id]) == 0) {
            request->command = id;
            return true;
        }
    }
    if (strcmp(word, "help") == 0) {
        request->help = true;
        return true;
    }
    complain("unknown command '%s'", word);
    if (strpbrk(word, "./"))
        hint("did you mean: onnxmend check %s", word);
    else if (!suggest("", word, names, NO_COMMAND))
        hint("see onnxmend --help");
    return false;
}

static bool misplaced(const request *request, const flag *flag) {
    complain("%s does not take --%s", commands[request->command].name, flag->name);
    if (flag->letter == 'o') {
        hint("the report goes to standard output: redirect it with > FILE");
        return false;
    }
    for (command_id id = 0; id < NO_COMMAND; id++)
        if (flag->commands & 1u << id)
            hint("onnxmend %s takes it", commands[id].name);
    return false;
}

static bool fits_command(const request *request, uint32_t seen) {
    const command *command = &commands[request->command];
    for (size_t i = 0; i < flag_count; i++)
        if (seen & 1u << i && !(flags[i].commands & 1u << request->command))
            return misplaced(request, &flags[i]);
    if (request->operand_count < command->least)
        complain("%s needs %s", command->name,
                 !request->operand_count    ? "a model"
                 : request->command == DIFF ? "a reference model to compare with"
                                            : "the name of a value");
    else if (request->operand_count > command->most)
        complain("unexpected argument '%s'", request->operands[command->most]);
    else if (request->command == INFER && !request->output)
        complain("infer needs -o OUT");
    else if (request->output && strcmp(request->output, "-") == 0)
        complain("-o needs a file, since standard output carries the report; -o /dev/stdout moves "
                 "the report to standard error");
    else
        return true;
    hint("usage: onnxmend %s %s", command->name, command->operands);
    return false;
}

bool request_parse(request *request, om_paths words) {
    *request = (struct request){
        .command = NO_COMMAND,
        .operands = calloc(words.count + 1, sizeof(char *)),
        .options = onnxmend_options_new(),
        .report_stream = stdout,
    };
    if (!request->operands || !request->options)
        return complain("out of memory");
    uint32_t seen = 0;
    bool only_operands = false;
    for (size_t at = 1; at < words.count; at++) {
        const char *word = words.items[at];
        if (!only_operands && strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (!only_operands && word[0] == '-' && word[1]) {
            if (!read_flag(request, words, &at, &seen))
                return false;
        } else if (request->command != NO_COMMAND) {
            request->operands[request->operand_count++] = word;
        } else if (!read_command(request, word)) {
            return false;
        }
    }
    return request->help || request->version || request->command == NO_COMMAND ||
           fits_command(request, seen);
}

void request_free(request *request) {
    free(request->operands);
    onnxmend_options_free(request->options);
}
