#include "ir/edit.h"

static uint32_t next_id(om_model *model, uint32_t *count) {
    if (*count == UINT32_MAX)
        om_fail(model->ctx, OM_ERROR_LIMIT, "the model has too many nodes or values");
    return (*count)++;
}

om_value *om_value_new(om_graph *graph, om_str name, om_value_kind kind) {
    om_value *value = OM_NEW(graph->model->ctx, om_value);
    value->name = name;
    value->graph = graph;
    value->kind = (uint8_t)kind;
    value->id = next_id(graph->model, &graph->model->value_count);
    return value;
}

om_node *om_node_new(om_graph *graph) {
    om_node *node = OM_NEW(graph->model->ctx, om_node);
    node->graph = graph;
    node->id = next_id(graph->model, &graph->model->node_count);
    return node;
}

void om_node_link(om_node *node, om_graph *graph, om_node *before) {
    node->graph = graph;
    node->next = before;
    node->prev = before ? before->prev : graph->last;
    *(node->prev ? &node->prev->next : &graph->first) = node;
    *(before ? &before->prev : &graph->last) = node;
}

static void touch_owners(om_graph *graph) {
    if (graph->function)
        graph->function->edited = true;
    // An instance counts once it takes the place of a definition.
    if (!graph->function || !graph->function->definition)
        graph->model->edited = true;
}

void om_touch_graph(om_graph *graph) {
    graph->edited = true;
    touch_owners(graph);
}

void om_touch_node(om_node *node) {
    node->edited = true;
    touch_owners(node->graph);
}

void om_touch_decl(om_graph *graph, om_decl *decl) {
    decl->edited = true;
    touch_owners(graph);
}

// Each reserved name holds the next number to try after it, so many equal stems stay linear.
static size_t *claim_name(om_model *model, om_str name, bool *was_free) {
    void **slot = om_map_slot(model->ctx, &model->added_names, name);
    *was_free = !*slot;
    if (*was_free)
        *slot = OM_NEW(model->ctx, size_t);
    return *slot;
}

void om_reserve_name(om_model *model, om_str name) {
    bool was_free;
    if (name.len && name.ptr[0] == OM_ADDED_PREFIX[0] && om_str_starts(name, OM_ADDED_PREFIX))
        claim_name(model, name, &was_free);
}

om_str om_fresh_name(om_model *model, om_str stem) {
    if (om_str_starts(stem, OM_ADDED_PREFIX "/"))
        stem = om_str_slice(stem, sizeof OM_ADDED_PREFIX, stem.len);
    if (om_str_starts(stem, "/"))
        stem = om_str_slice(stem, 1, stem.len);
    om_str name = om_str_of(om_format(model->ctx, OM_ADDED_PREFIX "/%.*s", OM_S(stem)));
    const char *base = name.ptr;
    bool was_free;
    size_t *number = claim_name(model, name, &was_free);
    while (!was_free) {
        name = om_str_of(om_format(model->ctx, "%s_%zu", base, ++*number));
        claim_name(model, name, &was_free);
    }
    return name;
}

void om_value_rename(om_value *value, om_str name) {
    value->name = name;
    value->renamed = true;
    touch_owners(value->graph);
}

om_value *om_value_fresh(om_graph *graph, om_str stem, om_type type) {
    om_value *value = om_value_new(graph, om_fresh_name(graph->model, stem), OM_VALUE_RESULT);
    value->type = type;
    return value;
}

static void unlink_node(om_node *node) {
    om_graph *graph = node->graph;
    if (!node->prev && graph->first != node)
        return;
    *(node->prev ? &node->prev->next : &graph->first) = node->next;
    *(node->next ? &node->next->prev : &graph->last) = node->prev;
    node->prev = node->next = NULL;
    om_touch_graph(graph);
}

void om_node_move(om_node *node, om_graph *graph, om_node *before) {
    if (before == node)
        return;
    unlink_node(node);
    om_node_link(node, graph, before);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->graph = graph;
    om_touch_graph(graph);
}

void om_node_remove(om_node *node) {
    unlink_node(node);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->producer == node)
            node->outputs[i]->producer = NULL;
}

static void set_operand(om_node *node, om_value ***operands, uint32_t *count, size_t index,
                        om_value *value) {
    if (index >= *count) {
        om_value **longer = OM_ARRAY(node->graph->model->ctx, om_value *, index + 1);
        for (uint32_t i = 0; i < *count; i++)
            longer[i] = (*operands)[i];
        *operands = longer;
        *count = (uint32_t)index + 1;
    }
    (*operands)[index] = value;
    om_touch_node(node);
}

void om_node_set_input(om_node *node, size_t index, om_value *value) {
    set_operand(node, &node->inputs, &node->input_count, index, value);
}

void om_node_set_output(om_node *node, size_t index, om_value *value) {
    set_operand(node, &node->outputs, &node->output_count, index, value);
    if (value) {
        value->producer = node;
        value->graph = node->graph;
        value->kind = OM_VALUE_RESULT;
    }
}

om_value *om_node_divert_output(om_node *node, size_t index) {
    om_value *old = node->outputs[index];
    om_value *fresh = om_value_fresh(node->graph, old->name, old->type);
    om_node_set_output(node, index, fresh);
    fresh->shape = old->shape;
    old->producer = NULL;
    return old;
}

om_attr *om_node_set_attr(om_node *node, const char *name, om_attr_kind kind) {
    om_attr *attr = om_node_own_attr(node, name);
    if (!attr) {
        om_attr *longer = OM_ARRAY(node->graph->model->ctx, om_attr, node->attr_count + 1);
        for (uint32_t i = 0; i < node->attr_count; i++)
            longer[i] = node->attrs[i];
        node->attrs = longer;
        attr = &longer[node->attr_count++];
    }
    *attr = (om_attr){.name = om_str_of(name),
                      .source = attr->source,
                      .present = (uint16_t)(1U << kind),
                      .stated = (uint8_t)kind,
                      .kind = (uint8_t)kind,
                      .edited = true};
    node->has_graphs |= kind == OM_ATTR_GRAPH || kind == OM_ATTR_GRAPHS;
    om_touch_node(node);
    return attr;
}

void om_node_set_ints(om_node *node, const char *name, const int64_t *ints, size_t count) {
    const int64_t *copy = om_copy(node->graph->model->ctx, ints, count, sizeof *ints);
    om_attr *attr = om_node_set_attr(node, name, OM_ATTR_INTS);
    attr->ints = copy;
    attr->count = count;
}

void om_node_remove_attr(om_node *node, const char *name) {
    om_attr *attr = om_node_own_attr(node, name);
    if (!attr)
        return;
    node->attr_count--;
    memmove(attr, attr + 1, (size_t)(node->attrs + node->attr_count - attr) * sizeof *attr);
    om_touch_node(node);
}

om_decl *om_decl_new(om_value *value) {
    om_decl *decl = OM_NEW(value->graph->model->ctx, om_decl);
    *decl = (om_decl){.value = value,
                      .name = value->name,
                      .type = value->type,
                      .rank = -1,
                      .has_type = value->type != 0,
                      .edited = true};
    return decl;
}
