// Operators that converters implement only for fixed sizes or for some settings.
#include "legalize/rules.h"

static om_value *eye_like(om_builder *b, om_value *x) {
    om_value *rows = om_unsqueeze(b, om_iota(b, om_size_of(b, x, 0)), 1);
    om_value *columns = om_iota(b, om_size_of(b, x, 1));
    int64_t shift = om_attr_int(b->node, "k", 0);
    rows = shift ? om_by(b, "Add", rows, (double)shift) : rows;
    return om_cast(b, OM_MAKE(b, "Equal", rows, columns),
                   (om_elem)om_attr_int(b->node, "dtype", om_type_elem(x->type)));
}

static om_value *hardmax(om_builder *b, om_value *x) {
    int rank = om_known_rank(b, 0);
    int64_t axis = om_attr_int(b->node, "axis", -1);
    axis += axis < 0 ? rank : 0;
    om_value *best = om_with_int(OM_MAKE(b, "ArgMax", x), "axis", axis);
    om_value *places = om_iota(b, om_size_of(b, x, axis));
    places = om_trailing_ones(b, places, rank - 1 - (int)axis);
    return om_cast_like(b, OM_MAKE(b, "Equal", best, places), x);
}

static om_value *lp_pool(om_builder *b, om_value *x) {
    const om_attr *kernel = om_node_attr(b->node, "kernel_shape");
    double p = (double)om_attr_int(b->node, "p", 2), size = 1;
    // A window that hangs over the end is averaged over fewer elements. Runtimes differ on whether
    // automatic padding counts.
    if (!kernel || kernel->kind != OM_ATTR_INTS || om_attr_int(b->node, "ceil_mode", 0) ||
        om_str_starts(om_attr_string(b->node, "auto_pad", ""), "SAME"))
        return NULL;
    for (size_t i = 0; i < kernel->count; i++)
        size *= (double)kernel->ints[i];
    om_value *mean = OM_MAKE(b, "AveragePool", om_by(b, "Pow", OM_MAKE(b, "Abs", x), p));
    om_node_remove_attr(b->node, "p");
    mean->producer->attrs = b->node->attrs;
    mean->producer->attr_count = b->node->attr_count;
    om_with_int(mean, "count_include_pad", 1);
    return om_by(b, "Pow", om_scaled(b, mean, size), 1 / p);
}

// Div truncates, so its remainder has the sign of the dividend.
static om_value *whole_remainder(om_builder *b, om_value *x) {
    om_value *divisor = b->node->inputs[1];
    om_value *rest =
        OM_MAKE(b, "Sub", x, OM_MAKE(b, "Mul", OM_MAKE(b, "Div", x, divisor), divisor));
    if (om_attr_int(b->node, "fmod", 0))
        return rest;
    om_value *is_opposed =
        OM_MAKE(b, "Xor", om_by(b, "Less", rest, 0), om_by(b, "Less", divisor, 0));
    is_opposed = OM_MAKE(b, "And", is_opposed, om_cast(b, rest, OM_BOOL));
    return OM_MAKE(b, "Where", is_opposed, OM_MAKE(b, "Add", rest, divisor), rest);
}

// The whole number that a float was made from, as an int64; or NULL.
static om_value *as_whole(om_builder *b, om_value *x) {
    om_numbers numbers;
    if (om_fact_numbers(b->facts, x, &numbers))
        return numbers.count == 1 && numbers.reals[0] == (double)numbers.ints[0]
                   ? om_scalar(b, OM_INT64, numbers.reals[0])
                   : NULL;
    while (x->producer && (x->producer->op == OM_OP_Cast || x->producer->op == OM_OP_CastLike) &&
           om_type_kind(x->type) == OM_KIND_FLOATING)
        x = x->producer->inputs[0];
    return om_type_kind(x->type) == OM_KIND_INTEGER ? om_cast(b, x, OM_INT64) : NULL;
}

// A builder works out sizes in integers alone.
static om_value *counted_range(om_builder *b, om_value *start) {
    om_value *const *operands = b->node->inputs;
    int64_t count = om_fact_dim(b->facts, b->node->outputs[0], 0);
    if (count >= 0) {
        om_value *places =
            om_cast_like(b, om_iota(b, om_scalar(b, OM_INT64, (double)count)), start);
        return OM_MAKE(b, "Add", OM_MAKE(b, "Mul", places, operands[2]), start);
    }
    om_value *whole[3];
    for (size_t i = 0; i < OM_COUNT(whole); i++) {
        whole[i] = as_whole(b, operands[i]);
        if (!whole[i])
            return NULL;
    }
    return om_cast_like(b, om_make(b, "Range", whole, OM_COUNT(whole)), start);
}

const om_rewrite om_pattern_rules[] = {
    OM_RULE(EyeLike, eye_like, "Equal on two Ranges"),
    OM_RULE(Hardmax, hardmax, "Equal on ArgMax and a Range"),
    OM_RULE(LpPool, lp_pool, "AveragePool between two powers"),
    OM_RULE_ON(OM_INTEGERS, Mod, whole_remainder, "x - x / y * y"),
    OM_RULE_ON(OM_FLOATS, Range, counted_range, "a Range of integers"),
    {0},
};
