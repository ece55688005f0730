// The shapes of a model's inputs, from which all inference starts.
#include "repair/shapes/pass.h"

#include "ir/edit.h"

#include <inttypes.h>

static bool fits_default(const om_decl *decl, const om_tensor *tensor) {
    if (decl->rank != tensor->rank)
        return false;
    for (int i = 0; i < decl->rank; i++)
        if (decl->dims[i].has_size && decl->dims[i].size != tensor->dims[i])
            return false;
    return true;
}

static void check_input(om_run *run, om_decl *decl) {
    const om_tensor *tensor = decl->value->initializer;
    if (decl->rank >= 0 && (!tensor || fits_default(decl, tensor)))
        return;
    om_dims *dims = OM_NEW(run->ctx, om_dims);
    dims->ctx = run->ctx;
    const om_shape *shape = om_shape_of_tensor(dims, tensor);
    const char *actual = shape ? om_sizes_text(run->ctx, shape->rank, shape->dims) : "?";
    om_fault *fault =
        decl->rank < 0
            ? om_fault_add(run, OM_CODE_MISSING_SHAPE, NULL, OM_BY_CHECKER,
                           "input %.*s declares no shape", OM_S(decl->value->name))
            : om_fault_add(run, OM_CODE_STALE_SHAPE, NULL, OM_BY_BOTH,
                           "input %.*s is declared with shape %s, but its initializer has %s",
                           OM_S(decl->value->name), om_decl_shape_text(run->ctx, decl), actual);
    fault->value = decl->value;
    if (!shape)
        fault->advice = "give the input a shape; its sizes may be names or be left open";
    else if (om_fault_repair(run, fault, OM_INFERRED, "declare its initializer's shape, %s",
                             actual))
        om_declare_shape(run->model->graph, decl, shape);
}

void om_check_input_shapes(om_run *run) {
    const om_decls *inputs = &run->model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i]->value && om_type_is_tensor(inputs->items[i]->type))
            check_input(run, inputs->items[i]);
}

static _Noreturn void refuse_name(om_run *run, const char *name) {
    om_text names = {.ctx = run->ctx};
    om_map listed = {0};
    const om_decls *inputs = &run->model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        for (int axis = 0; axis < inputs->items[i]->rank; axis++) {
            om_str known = inputs->items[i]->dims[axis].name;
            void **slot = om_map_slot(run->ctx, &listed, known);
            if (known.len && !*slot)
                om_text_printf(&names, "%s%.*s", names.len ? ", " : "", OM_S(known));
            *slot = run;
        }
    }
    om_fail(run->ctx, OM_ERROR_USAGE, "--dim: no input has a dimension named %s; %s%s", name,
            names.len ? "the names are " : "none has a name", om_text_cstr(&names));
}

// The name stays beside the size, which is the one that is written.
static bool pin(om_graph *graph, const om_pinned_dim *pinned) {
    bool found = false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        om_decl *decl = graph->inputs.items[i];
        for (int axis = 0; axis < decl->rank; axis++) {
            om_decl_dim *dim = &decl->dims[axis];
            if (!dim->name.len || !om_str_is(dim->name, pinned->name))
                continue;
            dim->size = pinned->size;
            dim->has_size = found = true;
            om_touch_decl(graph, decl);
        }
    }
    return found;
}

bool om_pin_dims(om_run *run) {
    for (size_t i = 0; i < run->options->dims.count; i++) {
        const om_pinned_dim *pinned = &run->options->dims.items[i];
        if (!pin(run->model->graph, pinned))
            refuse_name(run, pinned->name);
        OM_PUSH(run->ctx, run->notes,
                om_format(run->ctx, "the input dimension %s is pinned to %" PRId64, pinned->name,
                          pinned->size));
    }
    return run->options->dims.count > 0;
}
