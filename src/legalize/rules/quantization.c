// Quantized operators, by their arithmetic.
#include "legalize/rules.h"

// A scale or zero point, lined up with its axis.
static om_value *per_axis(om_builder *b, om_value *list) {
    double block = (double)om_attr_int(b->node, "block_size", 0);
    if (block <= 0 && (om_known_rank(b, 1) != 1 || om_fact_dim(b->facts, list, 0) == 1))
        return list;
    int rank = om_known_rank(b, 0), axis = om_known_axis(b, om_attr_int(b->node, "axis", 1), rank);
    if (block <= 0)
        return om_trailing_ones(b, list, rank - 1 - axis);
    om_value *places = om_iota(b, om_size_of(b, b->node->inputs[0], axis));
    return om_gather(b, list, om_by(b, "Div", places, block), axis);
}

// A constant of integers under 8 bits, with a byte for each; NULL for any other value.
static om_value *unpacked(om_builder *b, const om_value *value) {
    const om_tensor *packed = om_value_tensor(value);
    const om_elem_info *info = om_elem_about(packed ? packed->elem : OM_FLOAT);
    om_str bytes;
    if (!packed || info->kind != OM_KIND_INTEGER || info->bits >= 8 ||
        !om_tensor_bytes(b->ctx, packed, &bytes))
        return NULL;
    size_t count = (size_t)om_tensor_count(packed), per_byte = 8 / (size_t)info->bits;
    uint8_t *wide = OM_ARRAY(b->ctx, uint8_t, count);
    unsigned span = 1U << info->bits, sign = info->is_signed ? span / 2 : 0;
    for (size_t i = 0; i < count; i++) {
        unsigned bits = (unsigned)(uint8_t)bytes.ptr[i / per_byte] >> i % per_byte * info->bits;
        wide[i] = (uint8_t)((bits % span ^ sign) - sign);
    }
    om_tensor *tensor = OM_NEW(b->ctx, om_tensor);
    *tensor = (om_tensor){.raw = {(const char *)wide, count},
                          .dims = packed->dims,
                          .rank = packed->rank,
                          .elem = info->is_signed ? OM_INT8 : OM_UINT8,
                          .edited = true};
    return om_emit_tensor(b->site, tensor);
}

static om_value *dequantize_bytes(om_builder *b, om_value *x) {
    om_value *zero = unpacked(b, om_node_input(b->node, 2));
    x = unpacked(b, x);
    if (!x || (om_node_input(b->node, 2) && !zero))
        return NULL;
    return om_with_own_attributes(b, OM_MAKE(b, "DequantizeLinear", x, b->node->inputs[1], zero));
}

static om_value *dequantize(om_builder *b, om_value *x) {
    om_value *zero = om_node_input(b->node, 2), *y = om_cast(b, x, OM_FLOAT);
    if (zero)
        y = OM_MAKE(b, "Sub", y, per_axis(b, om_cast(b, zero, OM_FLOAT)));
    y = OM_MAKE(b, "Mul", y, per_axis(b, om_cast(b, b->node->inputs[1], OM_FLOAT)));
    return om_cast_like(b, y, b->node->outputs[0]);
}

static om_value *quantize(om_builder *b, om_value *x) {
    om_value *zero = om_node_input(b->node, 2), *scale = b->node->inputs[1];
    om_elem elem = om_type_elem(b->node->outputs[0]->type);
    const om_elem_info *info = om_elem_about(elem);
    if (info->kind != OM_KIND_INTEGER || info->bits < 8 || info->bits > 16 || x->type != OM_FLOAT ||
        scale->type != OM_FLOAT)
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
    return om_cast_like(b, om_with_own_attributes(b, y), x);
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
    OM_RULE(DequantizeLinear, dequantize_bytes, "the same with a byte for each weight"),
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
