#include "repair/types/size_trace.h"

bool om_is_number(const om_value *value) {
    return value->meant->is_plain || value->meant->strength != OM_TENSOR;
}

bool om_is_size_arithmetic(const om_node *node) {
    return om_node_is(node, OM_BROADCASTS | OM_KEEPS_WHOLE | OM_FLOAT_MATH) &&
           !om_node_is(node, OM_MOVES | OM_COMPARES) && node->outputs[0] &&
           om_is_number(node->outputs[0]) && om_is_number(node->inputs[0]);
}

bool om_passes_on(const om_node *node) {
    return node->op == OM_OP_Cast || node->op == OM_OP_If || node->op == OM_OP_Loop ||
           om_node_is(node, OM_MOVES);
}

static void mark(om_size_trace *trace, om_value *value, om_use toward, om_size next) {
    if (!value || om_type_kind(value->type) != OM_KIND_FLOATING)
        return;
    om_size *size = &trace->sizes[value->id];
    if (size->is_traced && size->is_needed >= next.is_needed && size->is_direct >= next.is_direct)
        return;
    // Each step points at one that was traced before it, so the way to a sink has no cycle.
    if (!size->is_traced) {
        size->toward = toward;
        size->sink = next.sink;
    }
    size->is_traced = true;
    size->is_needed |= next.is_needed;
    size->is_direct |= next.is_direct;
    trace->is_broken |= next.is_needed;
    OM_PUSH(trace->engine->ctx, trace->pending, value);
}

static void mark_output(om_size_trace *trace, om_graph *graph, size_t index, om_size next) {
    if (graph)
        mark(trace, om_decls_value(&graph->outputs, index), (om_use){NULL, graph, (uint32_t)index},
             next);
}

static void mark_state(om_size_trace *trace, om_node *loop, size_t k, om_size next) {
    om_loop_layout layout = om_loop_layout_of(loop);
    if (!layout.body)
        return;
    uint32_t index = (uint32_t)(layout.first_input + k);
    if (k < layout.states)
        mark(trace, loop->inputs[index], (om_use){loop, loop->graph, index}, next);
    mark_output(trace, layout.body, layout.first_body_output + k, next);
}

static void trace_back(om_size_trace *trace, const om_value *value) {
    om_size next = trace->sizes[value->id];
    om_node *node = value->producer, *owner = value->graph->owner;
    if (!node) {
        const om_decls *inputs = &value->graph->inputs;
        for (size_t i = 2; owner && owner->op == OM_OP_Loop && i < inputs->count; i++)
            if (inputs->items[i]->value == value)
                mark_state(trace, owner, i - 2, next);
        return;
    }
    for (uint32_t i = 0; node->has_graphs && i < node->output_count; i++) {
        if (node->outputs[i] != value)
            continue;
        if (node->op == OM_OP_Loop)
            mark_state(trace, node, i, next);
        for (size_t branch = 0; node->op == OM_OP_If && branch < 2; branch++)
            mark_output(trace, om_node_graph(node, branch), i, next);
    }
    if (node->has_graphs || !(om_passes_on(node) || om_is_size_arithmetic(node)))
        return;
    next.is_direct &= om_passes_on(node);
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!om_is_integer_role(node, i))
            mark(trace, node->inputs[i], (om_use){node, node->graph, i}, next);
}

static void drain(om_size_trace *trace) {
    while (trace->pending.count)
        trace_back(trace, trace->pending.items[--trace->pending.count]);
}

static void mark_sinks(om_size_trace *trace, om_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        om_value *value = node->inputs[i];
        om_use use = {node, node->graph, i};
        if (!value || !om_type_is_tensor(value->type) ||
            om_type_kind(value->type) != OM_KIND_FLOATING || !om_is_integer_role(node, i))
            continue;
        OM_PUSH(trace->engine->ctx, trace->sinks, use);
        mark(trace, value, use, (om_size){.sink = use, .is_needed = true, .is_direct = true});
    }
}

// The exporter casts some sizes to int64 itself, at the last moment.
static void mark_cast(om_size_trace *trace, om_node *node) {
    om_use use = {node, node->graph, 0};
    if (node->op == OM_OP_Cast && node->outputs[0] && node->outputs[0]->type == OM_INT64 &&
        node->inputs[0]->meant->is_plain)
        mark(trace, node->inputs[0], use, (om_size){.sink = use, .is_direct = true});
}

// Integers and floats that meet on the way to such a Cast show a lost int() all the same.
static void mark_mixed(om_size_trace *trace, om_node *node) {
    om_value *result = om_node_output(node, 0);
    if (!result || !node->schema || !trace->sizes[result->id].is_traced)
        return;
    om_type first = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (om_input_var(node, i) < 0 || om_input_var(node, i) != om_output_var(node, 0))
            continue;
        om_size next = trace->sizes[result->id];
        next.is_needed = true;
        if (first && om_type_kind(first) != om_type_kind(node->inputs[i]->meant->was))
            mark(trace, result, next.toward, next);
        first = node->inputs[i]->meant->was;
    }
}

// A scripted variable keeps its Python type. So where it is a size on one path, a float on the
// other has lost its int().
static void mark_twin(om_size_trace *trace, const om_value *size, om_graph *graph, size_t index) {
    const om_value *other = graph ? om_decls_value(&graph->outputs, index) : NULL;
    if (!size || !other || size->meant->was != OM_INT64 || size->meant->strength != OM_NUMBER ||
        other->meant->strength != OM_NUMBER)
        return;
    om_size next = {.sink = trace->sizes[other->id].sink, .is_needed = true, .is_direct = true};
    mark_output(trace, graph, index, next);
}

static void mark_carried(om_size_trace *trace, om_node *node) {
    om_loop_layout layout = om_loop_layout_of(node);
    for (size_t k = 0; node->op == OM_OP_Loop && k < layout.states; k++)
        mark_twin(trace, node->inputs[layout.first_input + k], layout.body,
                  layout.first_body_output + k);
    for (size_t k = 0; node->op == OM_OP_If && om_node_graph(node, 1) && k < node->output_count;
         k++)
        for (size_t i = 0; i < 2; i++)
            mark_twin(trace, om_decls_value(&om_node_graph(node, i)->outputs, k),
                      om_node_graph(node, !i), k);
}

om_size_trace om_trace_sizes(om_engine *engine) {
    om_model *model = engine->run->model;
    om_size_trace trace = {
        .engine = engine, .nodes = om_model_nodes(model), .is_broken = engine->run->doubts_sizes};
    trace.sizes = OM_ARRAY(engine->ctx, om_size, model->value_count);
    void (*const markers[])(om_size_trace *, om_node *) = {mark_sinks, mark_cast, mark_mixed,
                                                           mark_carried};
    for (size_t step = 0;
         step < (om_exporter_would(engine, NULL, OM_DROP_INT) ? OM_COUNT(markers) : 1); step++)
        for (size_t i = 0; i < trace.nodes.count; i++) {
            markers[step](&trace, trace.nodes.items[i]);
            drain(&trace);
        }
    return trace;
}
