// TensorRT's ONNX parser.
#include "targets/tensorrt.h"

static om_gap operator_gap(const om_target *target, const om_gap_query *query, int since) {
    om_gap gap = {.kind = OM_GAP_OPERATOR, .is_unsure = since && target->release >= OM_TRT_10};
    if (!query->ctx)
        return gap;
    const char *name = query->schema->name;
    gap.message = gap.is_unsure
                      ? om_format(query->ctx, "%s needs TensorRT %d.%d or later", name, since / 100,
                                  since % 100)
                      : om_format(query->ctx, "%s has no %s operator", target->title, name);
    gap.note = since && !gap.is_unsure ? "TensorRT 10 has it" : NULL;
    gap.advice = "compute this outside the exported model, or supply a TensorRT plugin";
    return gap;
}

static om_gap type_gap(const om_target *target, const om_gap_query *query) {
    const om_schema *schema = query->schema;
    om_op op = schema->op;
    om_type type = schema->input_count ? query->vars[schema->inputs[0].var] : 0;
    om_trt_operands takes =
        target->release < OM_TRT_10 ? om_trt_operators[op].in_8 : om_trt_operators[op].in_10;
    bool is_integer = type == OM_INT32 || type == OM_INT64;
    if (!(is_integer ? takes == OM_FLOATS_ONLY : type == OM_BOOL && takes != OM_ALL_OPERANDS) ||
        op == OM_OP_QuantizeLinear || op == OM_OP_DequantizeLinear)
        return (om_gap){0};
    // Ordinary exports are full of other operators on integers, and float would not hold them.
    om_gap gap = {.kind = OM_GAP_TYPE,
                  .is_unsure = is_integer && op != OM_OP_Clip && op != OM_OP_Relu &&
                               op != OM_OP_MatMul && op != OM_OP_Gemm && op != OM_OP_Einsum};
    if (query->ctx)
        gap.message =
            om_format(query->ctx,
                      gap.is_unsure ? "%s lists %s only for floating types, and here it gets %s"
                                    : "%s has no %s on %s",
                      target->title, schema->name, om_type_name(query->ctx, type));
    return gap;
}

// The first sure one, or else an unsure one.
static om_gap find_gap(const om_target *target, const om_gap_query *query) {
    int since = om_trt_operators[query->schema->op].since;
    om_gap gap =
        !since || since > target->release ? operator_gap(target, query, since) : (om_gap){0};
    for (int i = 0; i < 2 && (!gap.kind || gap.is_unsure); i++) {
        om_gap next = i ? type_gap(target, query) : om_trt_restriction(target, query);
        gap = next.kind ? next : gap;
    }
    return gap;
}

static om_target describe(om_ctx *ctx, int release) {
    (void)ctx;
    om_target target = {.kind = OM_TARGET_TENSORRT,
                        .name = "tensorrt:10",
                        .title = "TensorRT 10",
                        .code_prefix = "tensorrt",
                        .release = OM_TRT_10,
                        .traits = OM_CONVERTS | OM_HAS_TRT_PLUGINS | OM_LACKS_CUSTOM_OPERATORS |
                                  OM_LACKS_SEQUENCES | OM_LACKS_OPTIONALS | OM_NEEDS_IF_RANKS |
                                  OM_NEEDS_IF_NAMES | OM_NEEDS_FIXED_LOOPS,
                        .oldest_opset = 9,
                        .newest_opset = 24,
                        .largest_rank = 8,
                        // The types below 8 bits and float8 occur only around quantization, which
                        // has its own rules.
                        .lacking_types = 1U << OM_DOUBLE | 1U << OM_INT8 | 1U << OM_UINT8 |
                                         1U << OM_INT16 | 1U << OM_UINT16 | 1U << OM_UINT32 |
                                         1U << OM_UINT64 | 1U << OM_STRING | 1U << OM_COMPLEX64 |
                                         1U << OM_COMPLEX128,
                        // It binds a double as float.
                        .bindable_types = 1U << OM_DOUBLE | 1U << OM_INT8 | 1U << OM_UINT8,
                        .find_gap = find_gap};
    if (release >= OM_TRT_10)
        return target;
    target.name = "tensorrt:8.6";
    target.title = "TensorRT 8.6";
    target.release = OM_TRT_8_6;
    target.traits |= OM_LACKS_FUNCTIONS | OM_LACKS_INT64 | OM_NEEDS_IF_SHAPES;
    target.newest_opset = 17;
    target.lacking_types |= 1U << OM_BFLOAT16;
    return target;
}

const om_family om_tensorrt_family = {"tensorrt", "8.6", describe};
