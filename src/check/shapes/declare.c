// Writing inferred shapes into a model's declarations.
#include "check/shapes.h"
#include "check/shapes/claims.h"
#include "ir/edit.h"

#include <inttypes.h>

bool om_type_has_shape(om_type type) {
    if (om_type_wrapper(type) == OM_WRAP_OPTIONAL)
        type = om_type_unwrap(type);
    if (om_type_wrapper(type) == OM_WRAP_SEQUENCE)
        type = om_type_unwrap(type);
    return om_type_is_tensor(type);
}

const char *om_decl_shape_text(om_ctx *ctx, const om_decl *decl) {
    om_text text = {.ctx = ctx};
    om_text_printf(&text, "[");
    for (int i = 0; i < decl->rank; i++) {
        const om_decl_dim *dim = &decl->dims[i];
        om_text_printf(&text, "%s", i ? ", " : "");
        if (dim->has_size)
            om_text_printf(&text, "%" PRId64, dim->size);
        else
            om_text_add(&text, dim->name.len ? dim->name : om_str_of("?"));
    }
    om_text_printf(&text, "]");
    return om_text_cstr(&text);
}

static om_decl_dim declared_dim(om_ctx *ctx, om_dim size, const om_decl_dim *old) {
    if (om_dim_fixed(size))
        return (om_decl_dim){.size = size->number, .has_size = true};
    if (old && !old->has_size && old->name.len)
        return *old;
    if (size && size->source)
        return (om_decl_dim){.name = size->source->name};
    const char *text = om_dim_text(ctx, size);
    return (om_decl_dim){.name = om_str_of(strcmp(text, "?") == 0 ? "" : text)};
}

void om_declare_shape(om_graph *graph, om_decl *decl, const om_shape *shape) {
    om_ctx *ctx = graph->model->ctx;
    int rank = shape && shape->rank >= 0 ? shape->rank : -1;
    om_decl_dim *dims = OM_ARRAY(ctx, om_decl_dim, rank > 0 ? (size_t)rank : 0);
    for (int i = 0; i < rank; i++)
        dims[i] = declared_dim(ctx, shape->dims[i], rank == decl->rank ? &decl->dims[i] : NULL);
    decl->dims = dims;
    decl->rank = rank;
    om_touch_decl(graph, decl);
}

// Where inference knows nothing, as after an unknown operator, the old declaration stands.
static void refine(om_graph *graph, om_decl *decl) {
    const om_value *value = decl->value;
    if (!value)
        return;
    if (om_type_elem(value->type) && value->type != decl->type) {
        decl->type = value->type;
        decl->has_type = true;
        om_touch_decl(graph, decl);
    }
    if (om_value_rank(value) < 0 || !om_type_has_shape(decl->type))
        return;
    const om_decl_dim *old = decl->rank == value->shape->rank ? decl->dims : NULL;
    om_declare_shape(graph, decl, value->shape);
    for (int i = 0; old && i < decl->rank; i++)
        if (!decl->dims[i].has_size && !decl->dims[i].name.len)
            decl->dims[i] = old[i];
}

static void declare_graph(om_graph *graph, bool *declared) {
    om_decls *lists[] = {&graph->outputs, &graph->value_infos, &graph->inputs};
    for (size_t list = 0; list < (graph->owner ? 3U : 2U); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            om_decl *decl = lists[list]->items[i];
            refine(graph, decl);
            if (decl->value)
                declared[decl->value->id] = true;
        }
    }
    for (const om_node *node = graph->first; node; node = node->next) {
        for (uint32_t i = 0; i < node->output_count; i++) {
            om_value *value = node->outputs[i];
            if (!value || declared[value->id] || !om_type_elem(value->type))
                continue;
            value->decl = om_decl_new(value);
            OM_PUSH(graph->model->ctx, graph->value_infos, value->decl);
            om_touch_graph(graph);
            refine(graph, value->decl);
        }
    }
}

// Takes back the shapes from which ONNX's inference could see that `node` is invalid.
static void hide_operands(om_model *model, const om_node *node, const om_audit *audit,
                          bool *hidden) {
    OM_VEC(const om_node *) pending = {0};
    OM_PUSH(model->ctx, pending, node);
    while (pending.count) {
        node = pending.items[--pending.count];
        for (uint32_t i = 0; i < node->input_count; i++) {
            om_value *value = node->inputs[i];
            if (!value || !value->producer || !audit->informed[value->id] || hidden[value->id])
                continue;
            hidden[value->id] = true;
            if (value->decl)
                om_declare_shape(value->graph, value->decl, NULL);
            OM_PUSH(model->ctx, pending, value->producer);
        }
    }
}

// A model that loaded must still load. But loaders check even a branch that never runs against the
// shapes that they are told, and they get a few shapes wrong.
static void keep_loadable(om_run *run, const om_infer *truth, const om_graphs *graphs) {
    om_model *model = run->model;
    om_audit audit = om_audit_claims(truth, graphs, &run->options->target);
    for (size_t i = 0; i < audit.claims.count; i++)
        if (audit.claims.items[i]->rejected_by && om_claim_can_correct(audit.claims.items[i]))
            om_claim_correct(audit.claims.items[i]);
    bool *hidden = OM_ARRAY(model->ctx, bool, model->value_count);
    for (size_t i = 0; i < audit.load_flaws.count; i++) {
        const om_flaw *flaw = &audit.load_flaws.items[i];
        hide_operands(model, flaw->call ? flaw->call : flaw->node, &audit, hidden);
    }
}

void om_declare_inferred(om_run *run) {
    om_model *model = run->model;
    const om_infer *truth = om_infer_model(model, NULL, NULL);
    om_graphs all = om_all_graphs(model);
    bool *declared = OM_ARRAY(run->ctx, bool, model->value_count);
    for (size_t i = 0; i < all.count; i++)
        if (!all.items[i]->function)
            declare_graph(all.items[i], declared);
    keep_loadable(run, truth, &all);
}

static void redeclare(om_graph *graph, om_decl *decl) {
    if (!decl->value || decl->rank < 0 || !om_type_has_shape(decl->type))
        return;
    if (om_value_rank(decl->value) >= 0)
        om_declare_shape(graph, decl, decl->value->shape);
    for (int i = 0; om_value_rank(decl->value) < 0 && i < decl->rank; i++)
        decl->dims[i].has_size = false;
    om_touch_decl(graph, decl);
}

void om_redeclare_shapes(const om_infer *truth) {
    om_graphs all = om_all_graphs(truth->model);
    for (size_t i = 0; i < all.count; i++) {
        om_graph *graph = all.items[i];
        om_decls *lists[] = {&graph->outputs, &graph->value_infos, &graph->inputs};
        for (size_t list = 0; list < (graph->owner ? 3U : 2U); list++)
            for (size_t j = 0; j < lists[list]->count; j++)
                redeclare(graph, lists[list]->items[j]);
    }
}
