// Removes optionals. Each becomes a flag and a tensor, which is a placeholder when the flag
// is false.
#include "check/shapes.h"
#include "ir/shape.h"
#include "legalize/lower/lower.h"

typedef struct contents {
    om_value *payload; // NULL if there never is one
    om_value *flag;    // NULL if `payload` alone tells
} contents;

typedef struct walk {
    om_builder *b;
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

static om_value *axis_among(om_builder *b, om_value *const *values, size_t count, om_dim size) {
    for (size_t i = 0; i < count; i++) {
        const om_shape *shape =
            values[i] && om_type_is_tensor(values[i]->type) ? values[i]->shape : NULL;
        for (int axis = 0; shape && axis < shape->rank; axis++)
            if (shape->dims[axis] == size)
                return om_slice(b, OM_MAKE(b, "Shape", values[i]), 0, axis, axis + 1);
    }
    return NULL;
}

static const om_node *node_before(const om_node *node) {
    return node->prev ? node->prev : node->graph->owner;
}

// A list of that one size, taken from an operand of an earlier node; [1] if none has it.
static om_value *size_seen_before(om_builder *b, const om_node *node, om_dim size) {
    if (om_dim_fixed(size))
        return OM_INTS(b, size->number);
    for (node = node_before(node); size && node; node = node_before(node)) {
        om_value *found = axis_among(b, node->inputs, node->input_count, size);
        if (found)
            return found;
    }
    return OM_INTS(b, 1);
}

// Zeros that an If can give beside the real payload. A builder needs them to have its shape too.
static om_value *placeholder(om_builder *b, const om_node *node, const om_value *optional) {
    const om_shape *shape = optional->shape;
    om_value *zero = om_scalar(b, om_type_elem(optional->type), 0);
    om_value **sizes = OM_ARRAY(b->ctx, om_value *, (size_t)shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        sizes[axis] = size_seen_before(b, node, shape->dims[axis]);
    return shape->rank ? OM_MAKE(b, "Expand", zero, om_concat(b, 0, sizes, (size_t)shape->rank))
                       : zero;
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
    om_builder *b = w->b;
    om_value *flag = NULL;
    // Where only one branch has a payload, the condition tells whether there is one.
    if (!held[0]->flag && !held[1]->flag && !held[0]->payload != !held[1]->payload) {
        b->site = om_before(node);
        flag = node->inputs[0];
        flag = om_value_rank(flag) ? OM_MAKE(b, "Reshape", flag, om_ints(b, NULL, 0)) : flag;
        flag = held[0]->payload ? flag : OM_MAKE(b, "Not", flag);
    }
    for (size_t side = 0; side < 2; side++) {
        om_value *payload = held[side]->payload;
        b->site = (om_site){branches[side], NULL, node};
        om_add_output(branches[side], payload ? payload : placeholder(b, node, optional), node);
        if (!flag)
            om_add_output(branches[side], flag_of(b->site, held[side]), node);
        om_drop_decl(branches[side], &branches[side]->outputs, index);
    }
    om_value *payload = om_add_result(node, om_type_unwrap(optional->type));
    record(w, optional, (contents){payload, flag ? flag : om_add_result(node, OM_BOOL)});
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
    walk w = {.b = b, .ctx = b->ctx, .rewriting = rewriting};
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
