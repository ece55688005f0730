#include "repair/versions/facts.h"

#include "check/shapes.h"
#include "check/types.h"
#include "ir/shape.h"

enum { MAX_NUMBERS = 4096 };

typedef struct fact {
    om_type type;
    int rank;
    const om_value *sized; // a value with the shape that all calls give; NULL if they differ
} fact;

static uint64_t key_of(const om_function *definition, const om_value *value) {
    return om_hash_mix(om_hash(value->name), (uintptr_t)definition);
}

static void learn(om_facts *facts, const om_value *value) {
    if (!value)
        return;
    om_ctx *ctx = facts->run->ctx;
    const om_function *definition = value->graph->function->definition;
    void **slot = om_map_slot_id(ctx, &facts->in_functions, key_of(definition, value));
    fact seen = {value->type, om_value_rank(value), value}, *known = *slot;
    if (!known) {
        *slot = om_copy(ctx, &seen, 1, sizeof seen);
        return;
    }
    if (known->type != seen.type)
        known->type = 0;
    if (known->rank != seen.rank)
        known->rank = -1;
    if (known->sized && known->sized->shape != value->shape)
        known->sized = NULL;
}

static void learn_instance(om_facts *facts, om_graph *body) {
    om_nodes nodes = {0};
    om_graph_collect(body, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        for (uint32_t k = 0; k < nodes.items[i]->input_count; k++)
            learn(facts, nodes.items[i]->inputs[k]);
        for (uint32_t k = 0; k < nodes.items[i]->output_count; k++)
            learn(facts, nodes.items[i]->outputs[k]);
    }
}

static void infer(om_facts *facts, bool needs_shapes) {
    om_run *run = facts->run;
    // Instances do not outlive this call, so all is learnt from them at once.
    needs_shapes |= run->model->functions.count > 0;
    if (run->unordered || (needs_shapes ? facts->has_shapes : facts->has_types))
        return;
    if (!facts->has_types)
        om_types_infer(run);
    if (needs_shapes)
        om_shapes_infer(run);
    facts->has_types = true;
    facts->has_shapes = needs_shapes;
    if (!run->model->functions.count)
        return;
    om_graphs bodies = om_model_bodies(run->model);
    for (size_t i = 0; i < bodies.count; i++)
        if (bodies.items[i]->function && bodies.items[i]->function->definition)
            learn_instance(facts, bodies.items[i]);
    om_types_forget(run);
}

static fact fact_of(om_facts *facts, const om_value *value, bool needs_shape) {
    if (!value)
        return (fact){.rank = -1};
    infer(facts, needs_shape);
    const om_function *function = value->graph->function;
    const fact *known =
        function ? om_map_get_id(&facts->in_functions, key_of(function, value)) : NULL;
    return known ? *known : (fact){value->type, om_value_rank(value), value};
}

om_type om_fact_type(om_facts *facts, const om_value *value) {
    return fact_of(facts, value, false).type;
}

int om_fact_rank(om_facts *facts, const om_value *value) {
    const om_tensor *tensor = om_value_tensor(value);
    return tensor ? tensor->rank : fact_of(facts, value, true).rank;
}

int64_t om_fact_dim(om_facts *facts, const om_value *value, int64_t axis) {
    fact known = fact_of(facts, value, true);
    if (!known.sized || axis < -known.rank || axis >= known.rank)
        return -1;
    return om_value_dim(known.sized, (int)(axis < 0 ? axis + known.rank : axis));
}

bool om_fact_numbers(om_facts *facts, const om_value *value, om_numbers *numbers) {
    om_ctx *ctx = facts->run->ctx;
    const om_tensor *tensor = om_value_tensor(value);
    if (tensor)
        return om_tensor_read(ctx, tensor, MAX_NUMBERS, numbers);
    fact known = fact_of(facts, value, true);
    const om_shape *shape = known.sized ? known.sized->shape : NULL;
    if (!shape || !shape->data || om_type_kind(known.type) != OM_KIND_INTEGER)
        return false;
    size_t count = (size_t)shape->count;
    int64_t *ints = OM_ARRAY(ctx, int64_t, count);
    double *reals = OM_ARRAY(ctx, double, count);
    for (size_t i = 0; i < count; i++) {
        if (!om_dim_fixed(shape->data[i]))
            return false;
        ints[i] = shape->data[i]->number;
        reals[i] = (double)ints[i];
    }
    *numbers = (om_numbers){count, ints, reals};
    return true;
}
