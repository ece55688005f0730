#include "check/shapes/rule.h"

#include "base/limits.h"

// Repeated visits allowed for each node of the model, and on top of those.
enum { VISITS_PER_NODE = 12, TRIALS_PER_NODE = 8, SPARE_VISITS = 200000 };

// Each limit holds alone; this keeps the stack small where graphs and calls take turns.
enum { MAX_DEPTH = 2 * (OM_MAX_NESTING + OM_MAX_CALL_DEPTH) };

om_value *om_decl_value(const om_decls *decls, size_t index) {
    return index < decls->count ? decls->items[index]->value : NULL;
}

const om_shape *om_decl_shape(const om_decls *decls, size_t index) {
    const om_value *value = om_decl_value(decls, index);
    return value ? value->shape : NULL;
}

void om_each_value(const om_graph *graph, void (*visit)(void *, om_value *), void *user) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->value)
            visit(user, graph->inputs.items[i]->value);
    for (size_t i = 0; i < graph->initializers.count; i++)
        visit(user, graph->initializers.items[i]);
    for (const om_node *node = graph->first; node; node = node->next) {
        const om_graph *inner;
        for (size_t i = 0; (inner = om_node_graph(node, i)); i++)
            om_each_value(inner, visit, user);
        for (uint32_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                visit(user, node->outputs[i]);
    }
}

om_graphs om_all_graphs(om_model *model) {
    om_graphs graphs = om_model_bodies(model);
    for (size_t i = 0; i < graphs.count; i++) {
        for (const om_node *node = graphs.items[i]->first; node; node = node->next) {
            om_graph *inner;
            for (size_t j = 0; (inner = om_node_graph(node, j)); j++)
                OM_PUSH(model->ctx, graphs, inner);
        }
    }
    return graphs;
}

void om_infer_assign(om_infer *at, om_value *value, const om_shape *shape) {
    if (!value)
        return;
    if (at->observer) {
        value->shape = at->observer->see(at->observer, value, shape);
        return;
    }
    bool unnamed = false;
    for (int i = 0; shape && !shape->sequence && i < shape->rank; i++) {
        om_dim size = shape->dims[i];
        unnamed |= !size;
        if (size && size->least < 0 && at->conditions == 0)
            om_dim_assume_size(size);
    }
    value->shape = unnamed ? om_shape_name_unknowns(at->dims, shape) : shape;
}

bool om_infer_failed(const om_infer *at, size_t first) {
    for (size_t i = first; i < at->flaws.count; i++) {
        const om_flaw *flaw = &at->flaws.items[i];
        if (flaw->reach == OM_REACHED && (flaw->fails & OM_FAILS_RUN))
            return true;
    }
    return false;
}

void om_limit_reach(om_infer *at, size_t from, size_t to, om_reach reach) {
    for (size_t i = from; i < to; i++)
        if (reach > at->flaws.items[i].reach)
            at->flaws.items[i].reach = reach;
}

// The graphs of an operator that we do not know get inputs that we do not know.
static void infer_unknown_graphs(om_infer *at, const om_node *node) {
    size_t first = at->flaws.count;
    const om_graph *graph;
    at->conditions++;
    for (size_t i = 0; (graph = om_node_graph(node, i)); i++) {
        for (size_t j = 0; j < graph->inputs.count; j++)
            om_infer_assign(at, om_decl_value(&graph->inputs, j), NULL);
        om_infer_graph(at, graph);
    }
    at->conditions--;
    at->flaws.count = first;
}

void om_infer_rule(om_infer *at) {
    const om_node *node = at->node;
    at->refused = 0;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->shape = NULL;
    om_rule *rule = node->schema ? om_rule_of(node->schema) : NULL;
    if (at->blind && om_node_has_refs(node))
        rule = NULL;
    bool enters_graphs = rule == om_rule_if || rule == om_rule_loop || rule == om_rule_scan ||
                         rule == om_rule_sequence_map;
    if (node->has_graphs && !enters_graphs)
        infer_unknown_graphs(at, node);
    if (node->callee)
        om_infer_call(at);
    else if (rule)
        rule(at);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            om_infer_assign(at, node->outputs[i], node->outputs[i]->shape);
}

void om_infer_node(om_infer *at, const om_node *node) {
    const om_node *outer = at->node;
    unsigned outer_refused = at->refused;
    at->node = node;
    at->visits_left--;
    if (at->tuner && at->tuner->visit)
        at->tuner->visit(at->tuner, at);
    else
        om_infer_rule(at);
    at->node = outer;
    at->refused = outer_refused;
}

// Before IR version 4 every initializer had to be an input, and none can be overridden.
static bool is_constant(const om_infer *at, const om_value *value) {
    if (value->kind == OM_VALUE_INITIALIZER)
        return true;
    return value->initializer && value->graph == at->model->graph &&
           (at->observer || (at->model->ir_version > 0 && at->model->ir_version < 4));
}

void om_infer_graph(om_infer *at, const om_graph *graph) {
    for (size_t i = 0; i < graph->initializers.count; i++) {
        om_value *value = graph->initializers.items[i];
        if (value->kind == OM_VALUE_INITIALIZER)
            om_infer_assign(at, value, om_shape_of_tensor(at->dims, value->initializer));
    }
    at->visits_left -= (int64_t)(graph->initializers.count + graph->inputs.count);
    if (++at->depth > MAX_DEPTH)
        om_fail(at->ctx, OM_ERROR_LIMIT, "graphs and calls are nested too deeply");
    for (const om_node *node = graph->first; node; node = node->next)
        om_infer_node(at, node);
    at->depth--;
}

// Exporters write -1, and sometimes 0, for a size that is not fixed. A pinned size has a name too.
static om_dim input_size(om_infer *at, const om_decl *decl, int axis) {
    const om_decl_dim *declared = &decl->dims[axis];
    om_dim tuned = at->tuner ? at->tuner->input_size(at->tuner, decl->value, axis) : NULL;
    if (tuned)
        return tuned;
    if (declared->has_size && (declared->size > 0 || declared->name.len))
        return om_number(at, declared->size);
    if (at->observer)
        return NULL;
    om_dim_source *source = OM_NEW(at->ctx, om_dim_source);
    *source = (om_dim_source){declared->name, decl->value, axis};
    return om_dim_symbol(at->dims, source, NULL);
}

static const om_shape *input_shape(om_infer *at, const om_decl *decl) {
    om_type type = decl->type;
    if (om_type_wrapper(type) == OM_WRAP_OPTIONAL)
        type = om_type_unwrap(type);
    bool sequence = om_type_wrapper(type) == OM_WRAP_SEQUENCE;
    if (om_type_wrapper(sequence ? om_type_unwrap(type) : type) != OM_WRAP_NONE ||
        decl->rank > OM_MAX_SHAPE_RANK)
        return NULL;
    om_sizes sizes;
    for (int i = 0; i < decl->rank; i++) {
        sizes[i] = input_size(at, decl, i);
        if (sequence && !om_dim_fixed(sizes[i]))
            sizes[i] = NULL; // each tensor has its own
    }
    const om_shape *tensor = om_shape_tensor(at->dims, decl->rank, sizes, NULL);
    if (!sequence)
        return tensor;
    // No runtime holds a sequence to its declaration, and exporters write [] for "any shape".
    return om_shape_sequence(at->dims, decl->rank > 0 || at->observer ? tensor : NULL, NULL);
}

static om_infer *infer_main(om_model *model, om_dims *dims, om_observer *observer,
                            om_tuner *tuner) {
    if (!dims) {
        dims = OM_NEW(model->ctx, om_dims);
        dims->ctx = model->ctx;
    }
    om_infer *at = OM_NEW(model->ctx, om_infer);
    int64_t size = model->value_count;
    *at = (om_infer){.ctx = model->ctx,
                     .dims = dims,
                     .model = model,
                     .observer = observer,
                     .tuner = tuner,
                     .node_count = model->node_count,
                     .rulings = OM_ARRAY(model->ctx, om_ruling, model->node_count),
                     .visits_left = VISITS_PER_NODE * size + SPARE_VISITS,
                     .trials_left = TRIALS_PER_NODE * size + SPARE_VISITS};
    const om_decls *inputs = &model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        om_value *value = inputs->items[i]->value;
        if (value && value->kind != OM_VALUE_INITIALIZER)
            om_infer_assign(at, value,
                            is_constant(at, value) ? om_shape_of_tensor(dims, value->initializer)
                                                   : input_shape(at, inputs->items[i]));
    }
    om_infer_graph(at, model->graph);
    return at;
}

om_infer *om_infer_model(om_model *model, om_dims *dims, om_observer *observer) {
    om_infer *at = infer_main(model, dims, observer, NULL);
    om_infer_finish_calls(at);
    return at;
}

om_infer *om_infer_tuned(om_model *model, om_dims *dims, om_tuner *tuner) {
    return infer_main(model, dims, NULL, tuner);
}
