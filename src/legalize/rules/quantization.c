// Quantized operators, by their arithmetic.
#include "legalize/rules.h"

// A scale or zero point, lined up with its axis.
static om_value *per_axis(om_builder *b, om_value *list) {
    if (om_fact_rank(b->facts, list) != 1 || om_fact_dim(b->facts, list, 0) == 1)
        return list;
    int rank = om_known_rank(b, 0), axis = om_known_axis(b, om_attr_int(b->node, "axis", 1), rank);
    return om_trailing_ones(b, list, rank - 1 - axis);
}

static bool is_per_block(om_builder *b) {
    return om_attr_int(b->node, "block_size", 0) || om_known_rank(b, 1) < 0;
}

static om_value *dequantize(om_builder *b, om_value *x) {
    om_value *zero = om_node_input(b->node, 2), *y = om_cast(b, x, OM_FLOAT);
    if (is_per_block(b))
        return NULL;
    if (zero)
        y = OM_MAKE(b, "Sub", y, per_axis(b, om_cast(b, zero, OM_FLOAT)));
    y = OM_MAKE(b, "Mul", y, per_axis(b, om_cast(b, b->node->inputs[1], OM_FLOAT)));
    return om_cast_like(b, y, b->node->outputs[0]);
}

static om_value *quantize(om_builder *b, om_value *x) {
    om_value *zero = om_node_input(b->node, 2), *scale = b->node->inputs[1];
    om_elem elem = om_type_elem(b->node->outputs[0]->type);
    const om_elem_info *info = om_elem_about(elem);
    if (is_per_block(b) || info->kind != OM_KIND_INTEGER || info->bits < 8 || info->bits > 16 ||
        x->type != OM_FLOAT || scale->type != OM_FLOAT)
        return NULL;
    om_value *y = OM_MAKE(b, "Round", OM_MAKE(b, "Div", x, per_axis(b, scale)));
    if (zero)
        y = OM_MAKE(b, "Add", y, per_axis(b, om_cast(b, zero, OM_FLOAT)));
    double span = (double)(1 << info->digits);
    y = OM_MAKE(b, "Clip", y, om_like(b, info->is_signed ? -span : 0, y), om_like(b, span - 1, y));
    return om_cast(b, y, elem);
}

// Adding 128 to an operand and to its zero point leaves their difference alone.
static om_value *unsigned_product(om_builder *b, om_value *x) {
    om_node *node = b->node;
    bool is_signed[2] = {x->type == OM_INT8, node->inputs[1]->type == OM_INT8};
    for (size_t i = 0; i < 4; i++) {
        om_value *operand = om_node_input(node, i);
        if (!is_signed[i % 2])
            continue;
        operand = operand ? om_by(b, "Add", om_cast(b, operand, OM_INT32), 128)
                          : om_scalar(b, OM_INT32, 128);
        om_node_set_input(node, i, om_cast(b, operand, OM_UINT8));
    }
    return is_signed[0] || is_signed[1] ? node->outputs[0] : NULL;
}

static om_value *byte_conv(om_builder *b, om_value *x) {
    if ((x->type != OM_INT8 && x->type != OM_UINT8) || om_node_input(b->node, 2))
        return NULL;
    om_value *y = OM_MAKE(b, "ConvInteger", x, b->node->inputs[1]);
    y->producer->attrs = b->node->attrs;
    y->producer->attr_count = b->node->attr_count;
    return om_cast_like(b, y, x);
}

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

// With 8 bits nothing is packed: the weights are [N, blocks, block_size].
static om_value *eight_bit_product(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    int64_t columns = om_attr_int(node, "N", 0), block = om_attr_int(node, "block_size", 0);
    om_value *zero = om_node_input(node, 3), *bias = om_node_input(node, 5);
    if (om_attr_int(node, "bits", 4) != 8 || om_node_input(node, 4) || columns < 1 || block < 1)
        return NULL;
    om_value *per_block = OM_INTS(b, columns, -1, 1);
    om_value *w = om_cast_like(b, node->inputs[1], x);
    w = OM_MAKE(b, "Reshape", w, OM_INTS(b, columns, -1, block));
    w = zero ? OM_MAKE(b, "Sub", w, OM_MAKE(b, "Reshape", om_cast_like(b, zero, x), per_block))
             : om_by(b, "Sub", w, 128);
    w = OM_MAKE(b, "Mul", w, OM_MAKE(b, "Reshape", node->inputs[2], per_block));
    w = om_slice(b, OM_MAKE(b, "Flatten", w), 1, 0, om_attr_int(node, "K", 0));
    om_value *y = OM_MAKE(b, "MatMul", x, om_transpose(b, w, OM_LIST(1, 0)));
    return bias ? OM_MAKE(b, "Add", y, bias) : y;
}

const om_rewrite om_quantization_rules[] = {
    OM_RULE(Conv, byte_conv, "ConvInteger"),
    OM_RULE(ConvInteger, unsigned_product, "the same on uint8, shifted by 128"),
    OM_RULE_ON(OM_INTEGERS, DequantizeLinear, dequantize, "(x - zero) * scale"),
    OM_RULE(MatMulInteger, unsigned_product, "the same on uint8, shifted by 128"),
    OM_RULE(MatMulInteger, plain_product, "a MatMul of the operands less their zero points"),
    OM_RULE(QuantizeLinear, quantize, "Round(x / scale) + zero, clipped"),
    {.op_type = "MatMulNBits",
     .domain = "com.microsoft",
     .write = eight_bit_product,
     .as = "a MatMul with the dequantized weights"},
    {0},
};
