// What the command line prints: reports, complaints and progress.
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "arguments.h"

#include <stdio.h>

enum { EXIT_SOUND, EXIT_FAULTS, EXIT_UNUSABLE };

// A line on standard error. Returns false, for the caller to pass on.
bool complain(const char *format, ...) OM_PRINTF(1, 2);
void hint(const char *format, ...) OM_PRINTF(1, 2);
// Hints at the nearest of `words`, if one is close.
bool suggest(const char *prefix, const char *misspelt, const char *const *words, size_t count);

// To be freed; NULL when memory is out.
char *copy_of(const char *text);

bool wants_color(const request *request, FILE *stream);
// Moves the report to standard error if the model is to go to standard output.
bool keep_report_apart(request *request);
// Prints one document, and any failures on standard error. Returns the worst exit code.
int print_reports(const request *request, onnxmend_report *const *reports, size_t count);

// A line on a terminal that appears once work has taken a while, and leaves no trace.
typedef struct progress {
    double started, drawn;
    bool enabled, visible;
} progress;

progress progress_start(void);
// An onnxmend_progress.
void progress_show(void *progress, const char *message);

#endif
