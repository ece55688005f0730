// What quantizers write for weights of a type that the integer operators do not take.
#include "legalize/rules.h"

static om_value *centered(om_builder *b, size_t input, om_elem elem) {
    om_value *x = om_cast(b, b->node->inputs[input], elem),
             *zero = om_node_input(b->node, input + 2);
    if (!zero)
        return x;
    // A list of zero points is by row for the left operand, and by column for the right.
    bool is_by_row = input == 0 && om_known_rank(b, 2) == 1;
    return OM_MAKE(b, "Sub", x, om_trailing_ones(b, om_cast(b, zero, elem), is_by_row));
}

// Eight-bit floats have fractions, which the int32 result cannot keep.
static om_value *plain_product(om_builder *b, om_value *x) {
    bool is_whole = om_type_kind(om_fact_type(b->facts, x)) == OM_KIND_INTEGER &&
                    om_type_kind(om_fact_type(b->facts, b->node->inputs[1])) == OM_KIND_INTEGER;
    om_elem elem = is_whole ? OM_INT32 : OM_FLOAT;
    om_value *product = OM_MAKE(b, "MatMul", centered(b, 0, elem), centered(b, 1, elem));
    if (is_whole)
        return product;
    om_weaken(b, OM_LOSSY);
    return om_cast(b, OM_MAKE(b, "Round", product), OM_INT32);
}

const om_rewrite om_quantized_rules[] = {
    OM_RULE(MatMulInteger, plain_product, "a MatMul of the operands less their zero points"),
    {0},
};
