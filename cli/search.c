#include "search.h"

#include "base/path.h"
#include "terminal.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

size_t stem_length(const char *path) {
    static const char ENDING[] = ".onnx";
    size_t length = strlen(path), suffix = strlen(ENDING), same = 0;
    while (length >= suffix && same < suffix &&
           tolower((unsigned char)path[length - suffix + same]) == ENDING[same])
        same++;
    return same == suffix ? length - suffix : length;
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
    char *copy = copy_of(path);
    if (copy)
        list->items[list->count++] = (entry){copy, problem, cause};
    return copy != NULL;
}

static bool add_found(entries *models, entries *folders, const char *path) {
    om_os_info info = om_os_stat(path);
    // Links to folders are not followed: they can form loops.
    if (info.kind == OM_OS_FOLDER)
        return info.is_link || push(folders, path, NULL, 0);
    // A link that leads nowhere counts, so that it is reported. A pipe would make the search wait.
    return !path[stem_length(path)] || info.kind == OM_OS_STREAM || push(models, path, NULL, 0);
}

static bool read_folder(entries *models, entries *folders, const char *folder) {
    om_folder *listing = om_folder_open(folder);
    if (!listing)
        return push(models, folder, "cannot search this folder", errno);
    const char *slash = *om_path_name(folder) ? "/" : "";
    bool good = true;
    for (const char *name = om_folder_next(listing); good && name; name = om_folder_next(listing)) {
        size_t size = strlen(folder) + strlen(name) + 2;
        char *path = malloc(size);
        if (path)
            snprintf(path, size, "%s%s%s", folder, slash, name);
        good = path && add_found(models, folders, path);
        free(path);
    }
    om_folder_close(listing);
    return good;
}

static int by_path(const void *first, const void *second) {
    return strcmp(((const entry *)first)->path, ((const entry *)second)->path);
}

bool entries_add(entries *list, const char *path) {
    if (om_os_stat(path).kind != OM_OS_FOLDER)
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
