// TensorRT's ONNX parser.
#include "targets/tensorrt.h"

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
                  .is_unsure =
                      is_integer && op != OM_OP_MatMul && op != OM_OP_Gemm && op != OM_OP_Einsum};
    if (query->ctx)
        gap.message =
            om_format(query->ctx,
                      gap.is_unsure ? "%s lists %s only for floating types, and here it gets %s"
                                    : "%s has no %s on %s",
                      target->title, schema->name, om_type_name(query->ctx, type));
    return gap;
}

static om_gap find_gap(const om_target *target, const om_gap_query *query) {
    int since = om_trt_operators[query->schema->op].since;
    if (!since || since > target->release) {
        om_gap gap = om_operator_gap(target, query);
        gap.note = since && query->ctx ? om_release_note(query->ctx, since) : NULL;
        return gap;
    }
    om_gap gap = om_restriction_gap(target, query, om_trt_restrictions, target->release);
    return gap.kind ? gap : type_gap(target, query);
}

// 8.6, 10.0 and 10.15 state theirs; the one between goes by the operators that came then.
static int64_t newest_opset(int release) {
    return release < OM_TRT_10        ? 17
           : release < OM_TRT_10 + 9  ? 20
           : release < OM_TRT_10 + 14 ? 22
                                      : 24;
}

static om_target describe(om_ctx *ctx, int release) {
    static const char *const EXTRAS[] = {"ImageScaler", "ParametricSoftplus", "ScaledTanh", NULL};
    if (release < OM_TRT_10)
        release = OM_TRT_8_6;
    if (release > OM_TRT_11 + OM_NEWEST_PART)
        release = OM_TRT_11 + OM_NEWEST_PART;
    const char *version = release % 100 == OM_NEWEST_PART
                              ? om_format(ctx, "%d", release / 100)
                              : om_format(ctx, "%d.%d", release / 100, release % 100);
    om_target target = {.name = om_format(ctx, "tensorrt:%s", version),
                        .title = om_format(ctx, "TensorRT %s", version),
                        .code_prefix = "tensorrt",
                        .release = release,
                        .traits = OM_CONVERTS | OM_HAS_TRT_PLUGINS | OM_LACKS_CUSTOM_OPERATORS |
                                  OM_LACKS_SEQUENCES | OM_LACKS_OPTIONALS | OM_NEEDS_IF_RANKS |
                                  OM_NEEDS_IF_NAMES | OM_NEEDS_FIXED_LOOPS | OM_NEEDS_FLAT_SHAPES,
                        .oldest_opset = 9,
                        .newest_opset = newest_opset(release),
                        .largest_rank = 8,
                        .extra_operators = EXTRAS,
                        // The types below 8 bits and float8 occur only around quantization, which
                        // has its own rules.
                        .lacking_types = 1U << OM_DOUBLE | 1U << OM_INT8 | 1U << OM_UINT8 |
                                         1U << OM_INT16 | 1U << OM_UINT16 | 1U << OM_UINT32 |
                                         1U << OM_UINT64 | 1U << OM_STRING | OM_COMPLEX_TYPES,
                        // It binds a double as float.
                        .bindable_types = 1U << OM_DOUBLE | 1U << OM_INT8 | 1U << OM_UINT8,
                        .find_gap = find_gap};
    if (release < OM_TRT_10) {
        target.traits |= OM_LACKS_FUNCTIONS | OM_LACKS_INT64 | OM_NEEDS_IF_SHAPES;
        target.lacking_types |= 1U << OM_BFLOAT16;
    }
    return target;
}

const om_family om_tensorrt_family = {"tensorrt", "8.6", describe};
