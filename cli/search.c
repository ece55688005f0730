#include "search.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

size_t stem_length(const char *path) {
    size_t length = strlen(path), suffix = strlen(".onnx");
    return length >= suffix && strcasecmp(path + length - suffix, ".onnx") == 0 ? length - suffix
                                                                                : length;
}

static bool push(entries *list, const char *path, const char *problem, int cause) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        entry *items = realloc(list->items, capacity * sizeof *items);
        if (!items)
            return false;
        list->items = items;
        list->capacity = capacity;
    }
    char *copy = strdup(path);
    if (copy)
        list->items[list->count++] = (entry){copy, problem, cause};
    return copy != NULL;
}

// A link that leads nowhere counts, so that it is reported. A pipe would make the search wait.
static bool is_model(const char *path) {
    struct stat status;
    return path[stem_length(path)] && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

// Links to folders are not followed: they can form loops.
static bool is_subfolder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool read_folder(entries *models, entries *folders, const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return push(models, folder, "cannot search this folder", errno);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    bool good = true;
    for (const struct dirent *item = readdir(listing); good && item; item = readdir(listing)) {
        if (strcmp(item->d_name, ".") == 0 || strcmp(item->d_name, "..") == 0)
            continue;
        size_t size = strlen(folder) + strlen(item->d_name) + 2;
        char *path = malloc(size);
        good = path != NULL;
        if (good) {
            snprintf(path, size, "%s%s%s", folder, slash, item->d_name);
            if (is_subfolder(path))
                good = push(folders, path, NULL, 0);
            else if (is_model(path))
                good = push(models, path, NULL, 0);
        }
        free(path);
    }
    closedir(listing);
    return good;
}

static int by_path(const void *first, const void *second) {
    return strcmp(((const entry *)first)->path, ((const entry *)second)->path);
}

bool entries_add(entries *list, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return push(list, path, NULL, 0);
    size_t first = list->count;
    entries folders = {0};
    bool good = push(&folders, path, NULL, 0);
    for (size_t i = 0; good && i < folders.count; i++)
        good = read_folder(list, &folders, folders.items[i].path);
    entries_free(&folders);
    if (!good)
        return false;
    if (list->count == first)
        return push(list, path, "no model in this folder: it has no *.onnx file at any depth", 0);
    qsort(list->items + first, list->count - first, sizeof(entry), by_path);
    return true;
}

void entries_free(entries *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
}
