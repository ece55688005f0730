// The constraints of ONNX Runtime's own operators. Their shape rules hold them to the rest.
#include "repair/constraints/rows.h"

#include <inttypes.h>

static void check_block_size(om_probe *probe) {
    int64_t size = probe->attr->i;
    // Tables of small floats may have one block for a whole row.
    if (size == 0 && om_str_is(probe->node->op_type, "GatherBlockQuantized"))
        return;
    if (size < 16 || om_bit_count((uint64_t)size) != 1)
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "has block_size=%" PRId64 ", which must be a power of 2, and at least 16", size);
}

static void check_bits(om_probe *probe) {
    int64_t bits = probe->attr->i;
    if (bits != 2 && bits != 4 && bits != 8)
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "has bits=%" PRId64 ", which must be 2, 4 or 8", bits);
}

static void check_three_sizes(om_probe *probe) {
    int64_t count = om_list_length(probe->node, "qkv_hidden_sizes");
    if (count != 0 && count != 3)
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "needs 3 qkv_hidden_sizes, and has %" PRId64, count);
}

static void check_rotary_heads(om_probe *probe) {
    if (probe->attr->i > 0 && !om_attr_int(probe->node, "num_heads", 0))
        om_breach(probe, (om_finding){.code = OM_CODE_MISSING_ATTRIBUTE},
                  "has a rotary_embedding_dim, and then needs num_heads");
}

static const om_constraint HEADS[] = {
    {AT_LEAST("num_heads", 1)}, {AT_LEAST("kv_num_heads", 1)}, {OWN(check_three_sizes)}, {0}};
static const om_constraint NORMALIZATION[] = {{NOT_NEGATIVE("epsilon")}, {0}};
static const om_constraint WINDOW[] = {{AUTO_PAD}, {AT_LEAST("pads", 0)}, {0}};

static const struct {
    const char *name;
    const om_constraint *rows;
} OPERATORS[] = {
    {"Attention", HEADS},
    {"CDist", ROWS({CHOICE("metric", "sqeuclidean euclidean ")})},
    {"CropAndResize", ROWS({CHOICE("mode", "bilinear nearest ")})},
    {"DynamicQuantizeLSTM", ROWS({DIRECTION}, {PRESENT("hidden_size ")},
                                 {AT_LEAST("hidden_size", 1)}, {ON("clip", om_check_clip)})},
    {"EmbedLayerNormalization", NORMALIZATION},
    {"FusedConv", WINDOW},
    {"FusedGemm", ROWS({PRESENT("activation ")})},
    {"GatherBlockQuantized", ROWS({ON("bits", check_bits)}, {ON("block_size", check_block_size)})},
    {"GroupQueryAttention", HEADS},
    {"MatMulNBits",
     ROWS({ON("block_size", check_block_size)}, {AT_LEAST("K", 0)}, {AT_LEAST("N", 0)})},
    {"MultiHeadAttention", HEADS},
    {"QAttention", HEADS},
    {"QLinearAveragePool", WINDOW},
    {"QLinearConv", WINDOW},
    {"RotaryEmbedding", ROWS({AT_LEAST("num_heads", 0)}, {AT_LEAST("rotary_embedding_dim", 0)},
                             {ON("rotary_embedding_dim", check_rotary_heads)})},
    {"SkipLayerNormalization", NORMALIZATION},
    {"SkipSimplifiedLayerNormalization", NORMALIZATION},
};

const om_constraint *om_runtime_constraints_of(const om_schema *schema) {
    for (size_t i = 0; strcmp(schema->domain, "com.microsoft") == 0 && i < OM_COUNT(OPERATORS); i++)
        if (strcmp(schema->name, OPERATORS[i].name) == 0)
            return OPERATORS[i].rows;
    return NULL;
}
