#include "api/handles.h"

#include <stdlib.h>

static onnxmend_model *new_model(const char *name, om_str bytes, bool in_memory) {
    size_t size = strlen(name) + 1;
    onnxmend_model *model = malloc(sizeof *model + size);
    if (!model)
        return NULL;
    model->bytes = bytes;
    model->in_memory = in_memory;
    memcpy(model->name, name, size);
    return model;
}

onnxmend_model *onnxmend_model_from_path(const char *path) {
    return new_model(path ? path : "", (om_str){0}, false);
}

onnxmend_model *onnxmend_model_from_bytes(const void *bytes, size_t size, const char *name) {
    return new_model(name ? name : "<model>", bytes ? (om_str){bytes, size} : om_str_of(""), true);
}

void onnxmend_model_free(onnxmend_model *model) {
    free(model);
}
