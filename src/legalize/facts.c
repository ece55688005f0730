#include "legalize/facts.h"

#include "check/shapes/infer.h"
#include "check/types.h"

enum { MAX_NUMBERS = 4096 };

typedef struct lessons {
    om_facts *facts;
    const om_function *definition;
    om_map by_name; // a stand-in for what a value has in common over all instances
} lessons;

static void **lesson_of(lessons *l, const om_value *value) {
    return om_map_slot_id(l->facts->run->ctx, &l->by_name,
                          om_hash_mix(om_hash(value->name), (uintptr_t)l->definition));
}

static void learn(void *user, om_value *value) {
    lessons *l = user;
    void **slot = lesson_of(l, value);
    if (!*slot)
        *slot = om_copy(l->facts->run->ctx, value, 1, sizeof *value);
    om_value *common = *slot;
    common->type = common->type == value->type ? value->type : 0;
    common->shape = om_shape_join(l->facts->inference->dims, common->shape, value->shape);
}

static void teach(void *user, om_value *value) {
    const om_value *common = *lesson_of(user, value);
    value->type = common ? common->type : 0;
    value->shape = common ? common->shape : NULL;
}

static void move_to_definitions(om_facts *facts) {
    om_model *model = facts->run->model;
    lessons l = {.facts = facts};
    om_graphs bodies = om_model_bodies(model);
    for (size_t i = 0; i < bodies.count; i++) {
        l.definition = bodies.items[i]->function ? bodies.items[i]->function->definition : NULL;
        if (l.definition)
            om_each_value(bodies.items[i], learn, &l);
    }
    for (size_t i = 0; i < model->functions.count; i++) {
        l.definition = model->functions.items[i];
        om_each_value(l.definition->body, teach, &l);
    }
    om_types_forget(facts->run);
}

static void infer(om_facts *facts, bool needs_shapes) {
    om_run *run = facts->run;
    bool is_typed = facts->has_types || facts->has_instances;
    // Our own instances do not outlive this call, so all is learnt from them at once.
    bool makes_instances = run->model->functions.count && !is_typed;
    if (run->unordered)
        return;
    if (!is_typed)
        om_types_infer(run);
    facts->has_types = true;
    if (!facts->inference && (needs_shapes || makes_instances))
        facts->inference = om_infer_model(run->model, NULL, NULL);
    if (makes_instances)
        move_to_definitions(facts);
}

void om_facts_need_types(om_facts *facts) {
    infer(facts, false);
}

om_type om_fact_type(om_facts *facts, const om_value *value) {
    infer(facts, false);
    return value ? value->type : 0;
}

// A draft's values lie in a model of their own, and get their shapes only when asked.
static void infer_drafted(om_facts *facts, const om_value *value) {
    if (!value || value->shape || !value->producer || value->graph->model == facts->run->model)
        return;
    for (const om_node *node = value->graph->first; node != value->producer->next;
         node = node->next) {
        const om_value *result = om_node_output(node, 0);
        if (!result || result->shape || node->has_graphs || om_node_has_refs(node))
            continue;
        for (uint32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->graph != value->graph)
                infer_drafted(facts, node->inputs[i]);
        om_infer_node(facts->inference, node);
    }
}

const om_shape *om_fact_shape(om_facts *facts, const om_value *value) {
    infer(facts, true);
    if (!value || !facts->inference)
        return NULL;
    infer_drafted(facts, value);
    return value->shape;
}

int om_fact_rank(om_facts *facts, const om_value *value) {
    const om_tensor *tensor = om_value_tensor(value);
    if (tensor)
        return tensor->rank;
    const om_shape *shape = om_fact_shape(facts, value);
    return shape && shape->rank >= 0 ? shape->rank : -1;
}

om_dim om_fact_size(om_facts *facts, const om_value *value, int64_t axis) {
    const om_shape *shape = om_fact_shape(facts, value);
    if (!shape || shape->rank < 0 || axis < -shape->rank || axis >= shape->rank)
        return NULL;
    return shape->dims[axis < 0 ? axis + shape->rank : axis];
}

int64_t om_fact_dim(om_facts *facts, const om_value *value, int64_t axis) {
    om_dim size = om_fact_size(facts, value, axis);
    return om_dim_fixed(size) ? size->number : -1;
}

bool om_fact_numbers(om_facts *facts, const om_value *value, om_numbers *numbers) {
    om_ctx *ctx = facts->run->ctx;
    const om_tensor *tensor = om_value_tensor(value);
    if (tensor)
        return om_tensor_read(ctx, tensor, MAX_NUMBERS, numbers);
    const om_shape *shape = om_fact_shape(facts, value);
    if (!shape || !shape->data || om_type_kind(value->type) != OM_KIND_INTEGER)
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
