// The commands and their options, and the reading of a command line.
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "base/console.h"

#include <onnxmend.h>
#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum command_id {
    CHECK,
    FIX,
    VERIFY,
    DIFF,
    INFER,
    WHY,
    REPRO,
    EXPLAIN,
    NO_COMMAND
} command_id;

typedef struct command {
    const char *name, *operands, *summary, *details, *examples;
    size_t least, most; // operands
} command;

typedef struct request {
    command_id command;
    const char **operands;
    size_t operand_count;
    onnxmend_options *options;
    onnxmend_format format;
    enum { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER } color;
    const char *output, *fault;
    FILE *report_stream; // standard output, unless the model goes there
    bool dry_run, help, version;
} request;

typedef struct flag {
    const char *name;
    char letter;
    const char *value; // its placeholder in the help; NULL if it takes none
    unsigned commands; // 1 << command_id
    const char *help;
    bool (*apply)(request *request, const struct flag *flag, const char *value);
    int which; // tells apart the flags that share `apply`
} flag;

extern const command commands[NO_COMMAND];
extern const flag flags[];
extern const size_t flag_count;

// Says what is wrong on standard error before it returns false. Free the request either way.
bool request_parse(request *request, om_paths words);
void request_free(request *request);

#endif
