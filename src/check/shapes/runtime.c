// Most of ONNX Runtime's own operators are a standard one with more operands, or in another layout.
#include "check/shapes/runtime.h"

#include <stdlib.h>

// Follows the standard operator's rule on the given operands. Their shapes may be others than the
// values have, so the rule gets a stand-in for the node, whose flaws then become the node's.
static void infer_as(om_infer *at, const char *op_type, const om_shape *const *shapes,
                     const om_value *const *operands, uint32_t count) {
    enum { OPSET = 22 };
    const om_node *node = at->node;
    om_node stand_in = *node;
    stand_in.schema = om_schema_find(NULL, om_str_of(""), om_str_of(op_type), OPSET);
    stand_in.op = stand_in.schema->op;
    stand_in.input_count = count;
    stand_in.inputs = OM_ARRAY(at->ctx, om_value *, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!operands[i])
            continue;
        stand_in.inputs[i] = om_copy(at->ctx, operands[i], 1, sizeof *operands[i]);
        stand_in.inputs[i]->shape = shapes ? shapes[i] : operands[i]->shape;
    }
    size_t flaws = at->flaws.count, needs = at->needs.count;
    at->node = &stand_in;
    om_rule_of(stand_in.schema)(at);
    at->node = node;
    for (; flaws < at->flaws.count; flaws++) {
        om_flaw *flaw = &at->flaws.items[flaws];
        flaw->node = node;
        flaw->message =
            om_format(at->ctx, "%s%s", node->schema->name, flaw->message + strlen(op_type));
        flaw->fails &= OM_FAILS_RUN;
        flaw->reshape_rank = -1;
    }
    for (; needs < at->needs.count; needs++)
        at->needs.items[needs].node = node;
    // The numbers are those of the standard operator.
    if (om_node_output(node, 0))
        om_give_like(at, 0, node->outputs[0]->shape);
}

typedef struct runtime_op {
    const char *name;
    om_rule *rule;
    const char *like;     // for as_standard: the operator,
    const char *operands; // and a digit for each of its inputs: the node's input that it is
} runtime_op;

static const runtime_op *find_op(const om_schema *schema);

// Axis `from` becomes axis `to`, and the rest keep their order.
static const om_shape *move_axis(om_infer *at, const om_shape *x, int from, int to) {
    if (!x || x->rank < 2)
        return x;
    from = from < 0 ? from + x->rank : from;
    to = to < 0 ? to + x->rank : to;
    om_sizes sizes;
    for (int i = 0, next = 0; i < x->rank; i++) {
        next += next == from;
        sizes[i] = x->dims[i == to ? from : next++];
    }
    return om_shape_tensor(at->dims, x->rank, sizes, NULL);
}

static void as_standard(om_infer *at) {
    enum { MOST = 3 };
    const om_node *node = at->node;
    const runtime_op *op = find_op(node->schema);
    bool is_nhwc = om_str_starts(node->op_type, "Nhwc");
    bool channels_last = om_attr_int(node, "channels_last", is_nhwc);
    const om_value *operands[MOST] = {0};
    const om_shape *shapes[MOST] = {0};
    uint32_t count = 0;
    for (; op->operands[count]; count++) {
        size_t index = (size_t)(op->operands[count] - '0');
        operands[count] = om_node_input(node, index);
        shapes[count] = om_in(at, index);
        if (channels_last && (count == 0 || is_nhwc))
            shapes[count] = move_axis(at, shapes[count], -1, 1);
    }
    infer_as(at, op->like, shapes, operands, count);
    if (channels_last && om_node_output(node, 0))
        om_give_shape(at, 0, move_axis(at, node->outputs[0]->shape, 1, -1));
}

static void fused_mat_mul(om_infer *at) {
    const om_shape *shapes[2];
    for (size_t i = 0; i < 2; i++) {
        shapes[i] = om_in(at, i);
        if (om_attr_int(at->node, i ? "transBatchB" : "transBatchA", 0))
            shapes[i] = move_axis(at, shapes[i], 0, -2);
        if (om_attr_int(at->node, i ? "transB" : "transA", 0))
            shapes[i] = move_axis(at, shapes[i], -2, -1);
    }
    infer_as(at, "MatMul", shapes, (const om_value *const *)at->node->inputs, 2);
}

// The weights are packed, so attributes give their shape.
static void packed_mat_mul(om_infer *at) {
    om_dim rows = om_attr_size(at, "K"), columns = om_attr_size(at, "N");
    const om_shape *shapes[] = {om_in(at, 0),
                                om_shape_tensor(at->dims, OM_SIZES(rows, columns), NULL)};
    if (!om_attr_int(at->node, "transB", 1))
        shapes[1] = move_axis(at, shapes[1], 0, 1);
    infer_as(at, "MatMul", shapes, (const om_value *const *)at->node->inputs, 2);
    om_need_shape(at, OM_FAILS_RUN, 5, 1, &columns);
}

// A scale and a zero point come first, and after each tensor.
static void quantized_concat(om_infer *at) {
    uint32_t count = at->node->input_count / 3;
    const om_value **operands = OM_ARRAY(at->ctx, const om_value *, count);
    for (uint32_t i = 0; i < count; i++)
        operands[i] = om_node_input(at->node, 2 + 3 * (size_t)i);
    if (count && at->node->input_count % 3 == 2)
        infer_as(at, "Concat", NULL, operands, count);
}

// Bytes hold several numbers each, along the last axis.
static void gather_quantized(om_infer *at) {
    const om_shape *table = om_in(at, 0), *indices = om_in(at, 1);
    int64_t named = om_attr_int(at->node, "gather_axis", 0),
            bits = om_attr_int(at->node, "bits", 4);
    int axis = table ? om_need_axis(at, OM_FAILS_RUN, named, table->rank) : -1;
    om_type type = at->node->inputs[0]->type;
    if (axis < 0 || !indices || !type || bits < 1)
        return;
    om_sizes sizes;
    int rank = 0;
    for (int i = 0; i < table->rank; i++) {
        int64_t packed = type == OM_UINT8 && i + 1 == table->rank ? 8 / bits : 1;
        if (i == axis)
            rank += om_copy_sizes(sizes + rank, indices);
        else
            sizes[rank++] = om_dim_affine(at->dims, table->dims[i], packed, 0);
    }
    om_give(at, 0, rank, sizes);
}

static void distances(om_infer *at) {
    const om_shape *a = om_need_rank(at, OM_FAILS_RUN, 0, 2, 2);
    om_need_shape(at, OM_FAILS_RUN, 1, OM_SIZES(NULL, om_size(a, 1)));
    om_give(at, 0, OM_SIZES(om_size(a, 0), om_size(om_in(at, 1), 0)));
}

static void crops(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 4, 4);
    om_list size;
    om_need_shape(at, OM_FAILS_RUN, 1, OM_SIZES(NULL, om_number(at, 4)));
    om_need_shape(at, OM_FAILS_RUN, 3, OM_SIZES(om_number(at, 2)));
    om_in_list(at, NULL, 3, &size);
    om_sizes sizes = {om_size(om_in(at, 1), 0), om_size(x, 1)};
    for (int i = 0; size.count == 2 && i < 2; i++)
        sizes[2 + i] = size.items[i];
    om_give(at, 0, 4, sizes);
}

// Each string becomes a row of tokens.
static void tokens(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 1, 2);
    om_sizes sizes = {0};
    if (x)
        om_give(at, 0, om_copy_sizes(sizes, x) + 1, sizes);
}

// In the order of their names' bytes.
static const runtime_op OPS[] = {
    {"Attention", .rule = om_rule_packed_attention},
    {"BiasAdd", .rule = om_rule_biased},
    {"BiasGelu", .rule = om_rule_biased},
    {"BiasSoftmax", .rule = om_rule_same},
    {"BiasSplitGelu", .rule = om_rule_split_gelu},
    {"CDist", .rule = distances},
    {"CropAndResize", .rule = crops},
    {"DequantizeLinear", as_standard, "DequantizeLinear", "012"},
    {"DynamicQuantizeLSTM", as_standard, "LSTM", "0"},
    {"DynamicQuantizeMatMul", as_standard, "MatMul", "01"},
    {"EmbedLayerNormalization", .rule = om_rule_embed_layer_norm},
    {"ExpandDims", as_standard, "Unsqueeze", "01"},
    {"FastGelu", .rule = om_rule_biased},
    {"FusedConv", as_standard, "Conv", "012"},
    {"FusedGemm", as_standard, "Gemm", "012"},
    {"FusedMatMul", .rule = fused_mat_mul},
    {"GatedRMSNorm", .rule = om_rule_same},
    {"GatherBlockQuantized", .rule = gather_quantized},
    {"GatherND", as_standard, "GatherND", "01"},
    {"Gelu", .rule = om_rule_same},
    {"GemmFastGelu", as_standard, "MatMul", "01"},
    {"GridSample", as_standard, "GridSample", "01"},
    {"GroupNorm", .rule = om_rule_fused_group_norm},
    {"GroupQueryAttention", .rule = om_rule_group_query_attention},
    {"Inverse", .rule = om_rule_same},
    {"MRotaryEmbedding", .rule = om_rule_same},
    {"MatMulBnb4", .rule = packed_mat_mul},
    {"MatMulInteger16", as_standard, "MatMul", "01"},
    {"MatMulIntegerToFloat", as_standard, "MatMul", "01"},
    {"MatMulNBits", .rule = packed_mat_mul},
    {"MaxpoolWithMask", as_standard, "MaxPool", "0"},
    {"MoE", .rule = om_rule_same},
    {"MultiHeadAttention", .rule = om_rule_multi_head_attention},
    {"MurmurHash3", .rule = om_rule_same},
    {"NhwcConv", as_standard, "Conv", "012"},
    {"NhwcMaxPool", as_standard, "MaxPool", "0"},
    {"QAttention", .rule = om_rule_packed_attention},
    {"QEmbedLayerNormalization", .rule = om_rule_embed_layer_norm},
    {"QGemm", as_standard, "Gemm", "036"},
    {"QLinearAdd", as_standard, "Add", "03"},
    {"QLinearAveragePool", as_standard, "AveragePool", "0"},
    {"QLinearConcat", .rule = quantized_concat},
    {"QLinearConv", as_standard, "Conv", "038"},
    {"QLinearGlobalAveragePool", as_standard, "GlobalAveragePool", "0"},
    {"QLinearLeakyRelu", .rule = om_rule_same},
    {"QLinearMul", as_standard, "Mul", "03"},
    {"QLinearSigmoid", .rule = om_rule_same},
    {"QLinearSoftmax", as_standard, "Softmax", "0"},
    {"QLinearWhere", as_standard, "Where", "014"},
    {"QMoE", .rule = om_rule_same},
    {"QuantizeLinear", as_standard, "QuantizeLinear", "012"},
    {"QuickGelu", .rule = om_rule_same},
    {"Range", as_standard, "Range", "012"},
    {"RotaryEmbedding", .rule = om_rule_same},
    {"SimplifiedLayerNormalization", as_standard, "LayerNormalization", "01"},
    {"SkipGroupNorm", .rule = om_rule_fused_group_norm},
    {"SkipLayerNormalization", .rule = om_rule_skip_layer_norm},
    {"SkipSimplifiedLayerNormalization", .rule = om_rule_skip_layer_norm},
    {"Tokenizer", .rule = tokens},
    {"TransposeMatMul", .rule = fused_mat_mul},
    {"Trilu", as_standard, "Trilu", "01"},
};

static int by_name(const void *name, const void *op) {
    return strcmp(name, ((const runtime_op *)op)->name);
}

static const runtime_op *find_op(const om_schema *schema) {
    bool is_known = !schema->domain[0] || strcmp(schema->domain, "com.microsoft") == 0;
    return is_known ? bsearch(schema->name, OPS, OM_COUNT(OPS), sizeof *OPS, by_name) : NULL;
}

om_rule *om_runtime_rule_of(const om_schema *schema) {
    const runtime_op *op = find_op(schema);
    return op ? op->rule : NULL;
}
