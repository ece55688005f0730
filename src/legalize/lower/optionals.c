// Removes optionals. Each becomes a flag and a tensor, which is a placeholder when the flag
// is false.
#include "check/shapes.h"
#include "legalize/lower/lower.h"

typedef struct contents {
    om_value *payload; // NULL if there never is one
    om_value *flag;    // NULL if `payload` alone tells
} contents;

typedef struct walk {
    om_ctx *ctx;
    om_map contents; // by value id
    bool rewriting;  // else it only sees whether every node can go
} walk;

static om_type optional_key(const om_run *run, om_type type) {
    (void)run;
    return om_type_wrapper(type) == OM_WRAP_OPTIONAL;
}

static bool is_optional(const om_value *value) {
    return value && optional_key(NULL, value->type);
}

static bool record(walk *w, const om_value *optional, contents held) {
    *om_map_slot_id(w->ctx, &w->contents, optional->id) = om_copy(w->ctx, &held, 1, sizeof held);
    return true;
}

static const contents *look_up(const walk *w, const om_value *optional) {
    return optional ? om_map_get_id(&w->contents, optional->id) : NULL;
}

static om_value *flag_of(om_site site, const contents *held) {
    return held->flag ? held->flag : om_emit_scalar(site, OM_BOOL, held->payload != NULL);
}

// Zeros that an If can give beside the real payload: of its rank, and broadcastable to it.
static om_value *placeholder(om_site site, const om_value *optional) {
    om_ctx *ctx = site.graph->model->ctx;
    int rank = om_value_rank(optional);
    int64_t *ones = OM_ARRAY(ctx, int64_t, (size_t)rank);
    for (int axis = 0; axis < rank; axis++)
        ones[axis] = 1;
    return om_emit_tensor(
        site, om_tensor_of_ints(ctx, om_type_elem(optional->type), rank, ones, &(int64_t){0}));
}

static bool has_placeholder(const om_value *optional) {
    om_type inner = om_type_unwrap(optional->type);
    return om_type_is_tensor(inner) && om_value_rank(optional) >= 0 &&
           (om_type_kind(inner) == OM_KIND_BOOL || om_elem_about(om_type_elem(inner))->bits >= 8) &&
           om_type_kind(inner) != OM_KIND_OTHER;
}

static bool follow_if_result(walk *w, om_node *node, size_t index) {
    om_value *optional = node->outputs[index];
    om_graph *branches[] = {om_attr_graph(node, "then_branch"), om_attr_graph(node, "else_branch")};
    const contents *held[2];
    for (size_t side = 0; side < 2; side++) {
        if (!branches[side] || branches[side]->outputs.count != node->output_count)
            return false;
        held[side] = look_up(w, branches[side]->outputs.items[index]->value);
        if (!held[side] || (!held[side]->payload && !has_placeholder(optional)))
            return false;
    }
    if (!w->rewriting)
        return record(w, optional, (contents){optional, optional});
    for (size_t side = 0; side < 2; side++) {
        om_site end = {branches[side], NULL, node};
        om_value *payload = held[side]->payload;
        om_add_output(branches[side], payload ? payload : placeholder(end, optional), node);
        om_add_output(branches[side], flag_of(end, held[side]), node);
        om_drop_decl(branches[side], &branches[side]->outputs, index);
    }
    om_value *payload = om_add_result(node, om_type_unwrap(optional->type));
    record(w, optional, (contents){payload, om_add_result(node, OM_BOOL)});
    om_drop_result(node, index);
    return true;
}

static bool follow_reader(const walk *w, om_node *node, const contents *held) {
    bool asks = node->op == OM_OP_OptionalHasElement;
    if (!held || (!asks && !held->payload))
        return false;
    if (w->rewriting) {
        om_value *answer = asks ? flag_of(om_before(node), held) : held->payload;
        om_node_replace(node, om_emit(om_before(node), "Identity", answer->type, OM_IN(answer)));
    }
    return true;
}

static bool follow_node(walk *w, om_node *node) {
    const contents *held = look_up(w, om_node_input(node, 0));
    if (!om_node_output(node, 0))
        return false;
    switch (node->op) {
    case OM_OP_Optional:
        return record(w, node->outputs[0], (contents){om_node_input(node, 0), NULL});
    case OM_OP_Identity:
        return held && record(w, node->outputs[0], *held);
    case OM_OP_OptionalHasElement:
    case OM_OP_OptionalGetElement:
        return follow_reader(w, node, held);
    case OM_OP_If:
        // Last result first, since rewriting one moves those after it.
        for (size_t i = node->output_count; i-- > 0;)
            if (is_optional(node->outputs[i]) && !follow_if_result(w, node, i))
                return false;
        return true;
    default:
        return false;
    }
}

static const om_node *follow(om_builder *b, const om_linked *group, bool rewriting) {
    walk w = {.ctx = b->ctx, .rewriting = rewriting};
    for (size_t i = 0; i < group->nodes.count; i++) {
        om_node *node = group->nodes.items[i];
        if (!follow_node(&w, node))
            return node;
        if (rewriting && (node->op == OM_OP_Optional || node->op == OM_OP_Identity))
            om_node_remove(node);
    }
    return NULL;
}

const om_container om_optionals = {
    .topic = "optional",
    .noun = "an optional",
    .repair = "pass the tensor itself, with a flag for whether it is there",
    .advice = "export one model for each case, so that no value can be None",
    .key_of = optional_key,
    .follow = follow,
};
