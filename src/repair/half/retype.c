// Changes the precision of chosen nodes. Each value gets at most one Cast to each type, and a
// reader looks past the Casts that the file has, so no pair is left between two float nodes.
#include "repair/half/sites.h"

#include "check/shapes/infer.h"
#include "ops/build.h"
#include "ops/typing.h"

// What is known of a value of the model as it was.
typedef struct origin {
    om_type was;
    om_value *source;   // for the result of a precision Cast: what readers take instead
    om_value *casts[3]; // of this value, by cast_slot
} origin;

typedef struct retyper {
    om_run *run;
    om_retyping asked;
    const om_half_site **moving; // by node id
    origin *origins;             // by value id
    om_nodes casts;              // the file's, which may have lost their readers
} retyper;

static om_value **cast_slot(retyper *self, const om_value *value, om_type type) {
    return &self->origins[value->id].casts[(type == OM_FLOAT16) + 2 * (type == OM_BFLOAT16)];
}

static om_value *source_of(const retyper *self, om_value *value) {
    om_value *source = self->origins[value->id].source;
    return source ? source : value;
}

// A Cast stands right after its operand, where every reader can reach it.
static om_value *read_as(retyper *self, om_value *value, om_type type) {
    value = source_of(self, value);
    if (value->type == type)
        return value;
    om_value **cast = cast_slot(self, value, type);
    if (!*cast) {
        om_site site = value->producer ? om_after(value->producer)
                                       : (om_site){value->graph, value->graph->first, NULL};
        *cast = om_emit_cast(site, value, om_type_elem(type));
        (*cast)->shape = value->shape;
    }
    return *cast;
}

// The type in which a reader is to get `value`; 0 if it is of no concern.
static om_type wanted(const retyper *self, const om_half_site *site, om_use use) {
    const om_value *value = om_used_value(use);
    om_type was = value ? self->origins[value->id].was : 0;
    for (size_t i = 0; site && i < site->operands.count; i++) {
        om_use moved = site->operands.items[i];
        if (moved.node == use.node && moved.graph == use.graph && moved.index == use.index)
            return self->asked.sites.to;
    }
    return was == OM_FLOAT || om_is_half(was) ? was : 0;
}

static void set_input(om_node *node, size_t index, om_value *value) {
    if (node->inputs[index] != value)
        om_node_set_input(node, index, value);
}

static void look_past(retyper *self, om_node *cast) {
    om_value *source = cast->inputs[0], *result = cast->outputs[0];
    bool is_exact = om_elem_holds(om_type_elem(result->type), om_type_elem(source->type));
    if (!is_exact && !self->asked.drops_rounding)
        return;
    self->origins[result->id].source = source;
    OM_PUSH(self->run->ctx, self->casts, cast);
    if (cast->graph == source->graph && !*cast_slot(self, source, result->type))
        *cast_slot(self, source, result->type) = result;
}

static void set_result_type(om_ctx *ctx, om_node *node, om_elem to) {
    if (node->op == OM_OP_ConstantOfShape) {
        const om_attr *given = om_node_attr(node, "value");
        const om_tensor *fill = given && given->kind == OM_ATTR_TENSOR ? given->t : NULL;
        fill = fill ? om_half_clamped(ctx, fill)
                    : om_tensor_of_reals(ctx, to, 1, (const int64_t[]){1}, NULL);
        om_node_set_attr(node, "value", OM_ATTR_TENSOR)->t = om_tensor_cast(ctx, fill, to, 1);
    } else if (om_type_attr(node) && node->op != OM_OP_LayerNormalization &&
               om_node_output(node, 0) && node->outputs[0]->type == to) {
        om_node_set_attr(node, om_type_attr(node), OM_ATTR_INT)->i = to;
    }
}

static void declare(om_graph *graph, om_decl *decl) {
    if (!decl->value || !om_type_is_tensor(decl->type) || !om_type_is_tensor(decl->value->type) ||
        decl->type == decl->value->type)
        return;
    decl->type = decl->value->type;
    om_touch_decl(graph, decl);
}

// An output is computed in its own graph, by a node that gives no other output.
static void replace_output(retyper *self, om_graph *graph, om_decl *decl, om_value *heir,
                           om_map *heirs) {
    om_value *old = decl->value;
    if (heir->graph != graph || !heir->producer || om_map_get_id(heirs, heir->id))
        heir = om_emit((om_site){graph, NULL, NULL}, "Identity", heir->type, OM_IN(heir));
    *om_map_slot_id(self->run->ctx, heirs, heir->id) = heir;
    if (!graph->owner) {
        om_value_rename(heir, old->name);
        om_value_rename(old, om_fresh_name(graph->model, old->name));
    }
    decl->value = heir;
    om_touch_decl(graph, decl);
}

static void retype_outputs(retyper *self, om_graph *graph, const om_half_site *owner) {
    om_ctx *ctx = self->run->ctx;
    om_map heirs = {0}, replaced = {0};
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i]->value)
            *om_map_slot_id(ctx, &heirs, graph->outputs.items[i]->value->id) = graph;
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        om_decl *decl = graph->outputs.items[i];
        om_type type = wanted(self, owner, (om_use){NULL, graph, i});
        if (!type || !decl->value)
            continue;
        if (!graph->owner && self->asked.widened && self->asked.widened[i] && decl->value->producer)
            type = OM_FLOAT;
        // The main graph may list one name twice.
        void **earlier = om_map_slot_id(ctx, &replaced, graph->owner ? i : decl->value->id);
        om_value *heir = *earlier ? *earlier : read_as(self, decl->value, type);
        if (*earlier)
            decl->value = heir;
        else if (heir != decl->value)
            replace_output(self, graph, decl, heir, &heirs);
        *earlier = decl->value;
        declare(graph, decl);
    }
}

static void retype_graph(retyper *self, om_graph *graph, const om_half_site *owner);

static void retype_node(retyper *self, om_node *node) {
    const om_half_site *site = self->moving[node->id];
    for (uint32_t i = 0; i < node->input_count; i++) {
        om_type type = wanted(self, site, (om_use){node, node->graph, i});
        if (type)
            set_input(node, i,
                      om_takes_any_precision(node) ? source_of(self, node->inputs[i])
                                                   : read_as(self, node->inputs[i], type));
    }
    for (size_t i = 0; site && i < site->results.count; i++)
        site->results.items[i]->type = self->asked.sites.to;
    om_graph *inner;
    for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
        retype_graph(self, inner, site);
    if (site)
        set_result_type(self->run->ctx, node, self->asked.sites.to);
    else if (om_is_precision_cast(node))
        look_past(self, node);
}

static void retype_graph(retyper *self, om_graph *graph, const om_half_site *owner) {
    om_nodes nodes = {0};
    OM_EACH_NODE (node, graph)
        OM_PUSH(self->run->ctx, nodes, node);
    for (size_t i = 0; i < nodes.count; i++)
        retype_node(self, nodes.items[i]);
    retype_outputs(self, graph, owner);
}

static void note_type(void *user, om_value *value) {
    ((retyper *)user)->origins[value->id].was = value->type;
}

void om_half_declare(om_model *model) {
    om_graphs graphs = om_all_graphs(model);
    for (size_t g = 0; g < graphs.count; g++) {
        om_graph *graph = graphs.items[g];
        for (size_t i = 0; !graph->function && i < graph->inputs.count; i++)
            declare(graph, graph->inputs.items[i]);
        size_t kept = 0;
        for (size_t i = 0; i < graph->value_infos.count; i++) {
            om_decl *decl = graph->value_infos.items[i];
            const om_value *value = decl->value;
            if (value && value->kind == OM_VALUE_RESULT && !value->producer) {
                om_touch_graph(graph);
                continue;
            }
            declare(graph, decl);
            graph->value_infos.items[kept++] = decl;
        }
        graph->value_infos.count = kept;
    }
}

void om_half_retype(om_run *run, om_retyping retyping) {
    om_model *model = run->model;
    retyper self = {run, retyping, OM_ARRAY(run->ctx, const om_half_site *, model->node_count),
                    .origins = OM_ARRAY(run->ctx, origin, model->value_count)};
    for (size_t i = 0; i < retyping.sites.count; i++)
        if (retyping.moves[i])
            self.moving[retyping.sites.items[i].node->id] = &retyping.sites.items[i];
    om_each_value(model->graph, note_type, &self);
    retype_graph(&self, model->graph, NULL);
    const om_uses *uses = om_uses_build(model);
    for (size_t i = 0; i < self.casts.count; i++)
        if (!om_uses_of(uses, self.casts.items[i]->outputs[0]).count)
            om_node_remove(self.casts.items[i]);
    om_half_declare(model);
}
