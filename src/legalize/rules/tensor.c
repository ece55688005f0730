// Operators that convert, select and reshape.
#include "legalize/rules.h"

static om_value *cast_like(om_builder *b, om_value *x) {
    om_type type = b->node->inputs[1]->type;
    // Float is by far the likeliest, and the type pass sees to a function's calls of other types.
    if (!om_type_is_tensor(type))
        om_weaken(b, OM_INFERRED);
    om_value *y = om_with_own_attributes(b, OM_MAKE(b, "Cast", x));
    return om_with_int(y, "to", om_type_is_tensor(type) ? om_type_elem(type) : OM_FLOAT);
}

static om_value *compress(om_builder *b, om_value *x) {
    om_value *chosen = om_flattened(b, OM_MAKE(b, "NonZero", b->node->inputs[1]));
    x = om_node_attr(b->node, "axis") ? x : om_flattened(b, x);
    return om_gather(b, x, chosen, om_attr_int(b->node, "axis", 0));
}

// From opset 18 on, these two also take a plain tensor, and the first takes nothing at all.
static om_value *has_element(om_builder *b, om_value *x) {
    return !x || om_type_is_tensor(x->type) ? om_scalar(b, OM_BOOL, x != NULL) : NULL;
}

static om_value *get_element(om_builder *b, om_value *x) {
    (void)b;
    return om_type_is_tensor(x->type) ? x : NULL;
}

static om_value *shape_range(om_builder *b, om_value *x) {
    return om_sizes_of(b, x, om_attr_int(b->node, "start", 0),
                       om_attr_int(b->node, "end", INT64_MAX));
}

// Whether no size is 0, unless the input has that very size on the same axis.
static bool copies_no_other_size(om_builder *b, om_value *x, om_value *sizes) {
    const om_shape *from = om_fact_shape(b->facts, x), *to = om_fact_shape(b->facts, sizes);
    for (int i = 0; to && to->data && i < to->count; i++) {
        om_dim size = to->data[i];
        bool is_kept = size && from && i < from->rank && from->dims[i] == size;
        if (!is_kept && !(om_dim_whole(size) && (size->least > 0 || size->most < 0)))
            return false;
    }
    return to && to->data;
}

// Without allowzero, a 0 copies the input's size. So the input first gets a 0 on the same axes.
static om_value *allow_zero(om_builder *b, om_value *x) {
    om_value *sizes = b->node->inputs[1];
    if (!om_attr_int(b->node, "allowzero", 0))
        return NULL;
    if (copies_no_other_size(b, x, sizes))
        return OM_MAKE(b, "Reshape", x, sizes);
    om_value *flags = om_cast(b, om_emit_cast(b->site, sizes, OM_BOOL), OM_INT64);
    x = OM_MAKE(b, "Expand", om_flattened(b, x), om_concat(b, 0, OM_IN(flags, OM_INTS(b, 1))));
    return OM_MAKE(b, "Reshape", x, sizes);
}

static om_value *no_reduction(om_builder *b, om_value *x) {
    om_value *axes = om_node_input(b->node, 1);
    bool has_none = !axes || om_fact_dim(b->facts, axes, 0) == 0;
    return has_none && om_attr_int(b->node, "noop_with_empty_axes", 0) ? x : NULL;
}

// With layout=1 the batch comes first, in the sequence and in the states.
static om_value *sequence_first(om_builder *b, om_value *x) {
    enum { FIRST_STATE = 5, PEEPHOLES = 7 };
    om_node *node = b->node;
    if (!om_attr_int(node, "layout", 0))
        return NULL;
    om_node_remove_attr(node, "layout");
    om_node_set_input(node, 0, om_transpose(b, x, OM_LIST(1, 0, 2)));
    for (size_t i = FIRST_STATE; i < PEEPHOLES; i++)
        if (om_node_input(node, i))
            om_node_set_input(node, i, om_transpose(b, node->inputs[i], OM_LIST(1, 0, 2)));
    om_value *y = om_make(b, node->schema->name, node->inputs, node->input_count);
    for (uint32_t i = 1; i < node->output_count; i++)
        om_set_result(b, i, om_transpose(b, om_also(y), OM_LIST(1, 0, 2)));
    return om_transpose(b, om_with_own_attributes(b, y), OM_LIST(2, 0, 1, 3));
}

const om_rewrite om_tensor_rules[] = {
    OM_RULE(CastLike, cast_like, "Cast"),
    OM_RULE(Compress, compress, "NonZero and Gather"),
    OM_RULE(GRU, sequence_first, "the same between Transposes"),
    OM_RULE(LSTM, sequence_first, "the same between Transposes"),
    OM_RULE(OptionalGetElement, get_element, "Identity"),
    OM_RULE(OptionalHasElement, has_element, "a constant"),
    OM_RULE(RNN, sequence_first, "the same between Transposes"),
    OM_RULE(ReduceMax, no_reduction, "Identity"),
    OM_RULE(ReduceMean, no_reduction, "Identity"),
    OM_RULE(ReduceMin, no_reduction, "Identity"),
    OM_RULE(ReduceProd, no_reduction, "Identity"),
    OM_RULE(ReduceSum, no_reduction, "Identity"),
    OM_RULE(Reshape, allow_zero, "a Reshape without allowzero"),
    OM_RULE(Shape, shape_range, "a Slice of the whole shape"),
    {0},
};
