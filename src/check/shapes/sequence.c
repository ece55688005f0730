// Sequences and optionals. A short sequence of known length keeps the shape of each tensor.
#include "check/shapes/claims.h"
#include "check/shapes/rule.h"

static const om_shape *in_sequence(om_infer *at) {
    const om_value *value = om_node_input(at->node, 0);
    return value && value->shape && value->shape->sequence
               ? value->shape
               : om_shape_sequence(at->dims, NULL, NULL);
}

void om_rule_sequence_construct(om_infer *at) {
    const om_shape **items = OM_ARRAY(at->ctx, const om_shape *, at->node->input_count);
    for (uint32_t i = 0; i < at->node->input_count; i++)
        items[i] = om_in(at, i);
    if (at->observer && at->node->input_count == 0)
        return; // ONNX's inference knows nothing of what an empty sequence will hold
    om_give_shape(at, 0, om_shape_of_items(at->dims, items, (int)at->node->input_count));
}

// The place that input `index` names, by default the last of `length + extra`. -1 if unknown.
static int position(om_infer *at, const om_shape *sequence, size_t index, int extra) {
    om_need_single(at, OM_FAILS_RUN, index);
    om_dim length = sequence->length, given = om_in_number(at, index);
    if (!om_dim_fixed(length) || length->number > INT32_MAX / 2)
        return -1;
    int count = (int)length->number;
    if (!om_node_input(at->node, index))
        return count + extra - 1;
    if (!om_dim_fixed(given))
        return -1;
    if (given->number >= -count && given->number < count + extra)
        return (int)given->number + (given->number < 0 ? count : 0);
    om_refuse(at, OM_CODE_INDEX_OUT_OF_RANGE, OM_FAILS_RUN,
              "'s position %s is out of range for a sequence of %d tensors", om_text_of(at, given),
              count);
    return -1;
}

void om_rule_sequence_insert(om_infer *at) {
    const om_shape *old = in_sequence(at), *added = om_in(at, 1);
    int place = position(at, old, 2, 1);
    if (old->items && place >= 0) {
        const om_shape *items[OM_MAX_FOLDED + 1];
        for (int i = 0; i <= old->count; i++)
            items[i] = i == place ? added : old->items[i - (i > place)];
        om_give_shape(at, 0, om_shape_of_items(at->dims, items, old->count + 1));
        return;
    }
    const om_shape *element = om_shape_join(at->dims, om_shape_element(at->dims, old), added);
    om_give_shape(at, 0,
                  om_shape_sequence(at->dims, element, om_dim_affine(at->dims, old->length, 1, 1)));
}

void om_rule_sequence_erase(om_infer *at) {
    const om_shape *old = in_sequence(at);
    int place = position(at, old, 1, 0);
    if (old->items && place >= 0) {
        const om_shape *items[OM_MAX_FOLDED];
        for (int i = 0; i + 1 < old->count; i++)
            items[i] = old->items[i + (i >= place)];
        om_give_shape(at, 0, om_shape_of_items(at->dims, items, old->count - 1));
        return;
    }
    om_dim length = om_as_size(om_dim_affine(at->dims, old->length, 1, -1));
    om_give_shape(at, 0, om_shape_sequence(at->dims, om_shape_element(at->dims, old), length));
}

void om_rule_sequence_at(om_infer *at) {
    const om_shape *sequence = in_sequence(at);
    int place = position(at, sequence, 1, 0);
    om_give_shape(at, 0,
                  sequence->items && place >= 0 ? sequence->items[place]
                                                : om_shape_element(at->dims, sequence));
}

void om_rule_sequence_length(om_infer *at) {
    om_give_data(at, 0, 0, NULL, &in_sequence(at)->length);
}

static void give_parts(om_infer *at, const om_shape *x, int axis, const om_list *parts) {
    const om_shape *items[OM_MAX_FOLDED];
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    for (int i = 0; i < parts->count; i++) {
        sizes[axis] = om_as_size(parts->items[i]);
        items[i] = om_shape_tensor(at->dims, x->rank, sizes, NULL);
    }
    om_give_shape(at, 0, om_shape_of_items(at->dims, items, parts->count));
}

// Parts of size `each`, of which the last may be smaller.
static void give_chunks(om_infer *at, const om_shape *x, int axis, om_dim each, bool keep_axis) {
    om_dim whole = x->dims[axis], length = om_dim_ceil_div(at->dims, whole, each);
    bool even = length && om_dim_mul(at->dims, length, each) == whole;
    om_list parts = {.count = even ? -1 : om_small_count(1, &length)};
    for (int i = 0; i < parts.count; i++)
        parts.items[i] = om_dim_min(
            at->dims, each, om_dim_sub(at->dims, whole, om_dim_affine(at->dims, each, i, 0)));
    if (parts.count >= 0) {
        give_parts(at, x, axis, &parts);
        return;
    }
    om_sizes sizes;
    int rank = 0;
    for (int i = 0; i < x->rank; i++)
        if (i != axis || keep_axis)
            sizes[rank++] = i != axis ? x->dims[i] : even ? each : NULL;
    om_give_shape(
        at, 0, om_shape_sequence(at->dims, om_shape_tensor(at->dims, rank, sizes, NULL), length));
}

void om_rule_split_to_sequence(om_infer *at) {
    const om_shape *x = om_in(at, 0), *split = om_need_rank(at, OM_FAILS_RUN, 1, 0, 1);
    int axis = x ? om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", 0), x->rank) : -1;
    if (axis < 0)
        return;
    om_list parts;
    om_in_list(at, NULL, 1, &parts);
    bool keep_axis = om_attr_int(at->node, "keepdims", 1) != 0;
    at->disputed |= !keep_axis && !parts.absent;
    om_dim each = split && split->rank == 0 ? om_in_number(at, 1) : NULL;
    if (each && each->most < 1) {
        om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_NEW_ALL, " is to make parts of size %s",
                  om_text_of(at, each));
    } else if (parts.absent) {
        give_chunks(at, x, axis, om_number(at, 1), keep_axis);
    } else if (split && split->rank == 1 && parts.count >= 0) {
        om_dim total = om_number(at, 0);
        for (int i = 0; i < parts.count; i++)
            total = om_dim_add(at->dims, total, parts.items[i]);
        om_need_equal(at, OM_FAILS_ALL, total, "entries in all its parts", x->dims[axis],
                      "along its axis");
        if (!at->refused)
            give_parts(at, x, axis, &parts);
    } else if (keep_axis || at->observer) { // ONNX Runtime may drop the axis, and ONNX does not
        give_chunks(at, x, axis, each, true);
    }
}

// Tensors that are joined agree on every axis but `free_axis`.
static void need_alike(om_infer *at, const om_shape *sequence, int free_axis) {
    const om_shape *first = sequence->items && sequence->count ? sequence->items[0] : NULL;
    for (int i = 1; first && i < sequence->count; i++) {
        const om_shape *item = sequence->items[i];
        bool differ = item && item->rank != first->rank;
        for (int j = 0; item && !differ && j < item->rank; j++)
            differ =
                j != free_axis && om_dim_equal(at->dims, first->dims[j], item->dims[j]) == OM_NO;
        if (differ && om_small_count(item->rank, item->dims) != 0 &&
            om_small_count(first->rank, first->dims) != 0)
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_RUN,
                      " cannot join tensors of shapes %s and %s",
                      om_sizes_text(at->ctx, first->rank, first->dims),
                      om_sizes_text(at->ctx, item->rank, item->dims));
    }
}

void om_rule_concat_from_sequence(om_infer *at) {
    const om_shape *sequence = in_sequence(at);
    int stack = om_attr_int(at->node, "new_axis", 0) != 0;
    if (sequence->rank < 0) {
        if (stack)
            need_alike(at, sequence, -1);
        return;
    }
    int rank = sequence->rank + stack;
    int axis = om_need_axis(at, OM_FAILS_ALL, om_attr_int(at->node, "axis", 0), rank);
    if (axis < 0)
        return;
    need_alike(at, sequence, stack ? -1 : axis);
    om_sizes sizes = {0};
    for (int i = 0; i < sequence->rank; i++)
        sizes[i + (stack && i >= axis)] = sequence->dims[i];
    sizes[axis] = stack ? sequence->length : om_dim_mul(at->dims, sequence->length, sizes[axis]);
    if (!stack && sequence->items) {
        sizes[axis] = om_number(at, 0);
        for (int i = 0; i < sequence->count; i++)
            sizes[axis] = om_dim_add(at->dims, sizes[axis], om_size(sequence->items[i], axis));
    }
    om_give(at, 0, rank, sizes);
}

void om_rule_optional(om_infer *at) {
    const om_attr *type = om_node_attr(at->node, "type");
    const om_decl *stated = type && type->kind == OM_ATTR_TYPE ? type->type : NULL;
    if (om_node_input(at->node, 0))
        om_rule_identity(at);
    else if (!at->observer)
        om_give_shape(at, 0, om_shape_nothing(at->dims));
    else if (stated && om_type_is_tensor(stated->type) && stated->rank <= OM_MAX_SHAPE_RANK)
        om_give_shape(at, 0, om_shape_of_decl(at->dims, stated, true));
}

void om_rule_optional_has(om_infer *at) {
    const om_value *input = om_node_input(at->node, 0);
    om_dim has = input ? NULL : om_number(at, 0);
    // A caller may leave a function's input out, whatever its type.
    if (input && input->producer && input->producer->op == OM_OP_Optional)
        has = om_number(at, om_node_input(input->producer, 0) != NULL);
    if (input && input->graph->function)
        has = NULL;
    om_give_data(at, 0, 0, NULL, &has);
}
