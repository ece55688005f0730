// Turns the paths on a command line into a list of models.
#ifndef CLI_SEARCH_H
#define CLI_SEARCH_H

#include <onnxmend.h>

typedef struct entry {
    char *path;
    const char *problem; // why `path` gives no model; else NULL
    int cause;           // an errno behind the problem, or 0
} entry;

typedef struct entries {
    entry *items;
    size_t count, capacity;
} entries;

// Adds `path`, or for a folder every *.onnx under it, sorted. False when memory is out.
bool entries_add(entries *list, const char *path);
void entries_free(entries *list);

// The length of `path` without its ".onnx".
size_t stem_length(const char *path);

#endif
