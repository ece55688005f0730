#include "diff/quantized.h"

#include "diff/numbers.h"

bool om_node_is_quantized(const om_node *node) {
    // Parts of names, which cover ONNX Runtime's own operators too.
    static const char *const MARKS[] = {"Quantize", "quantize",   "QLinear", "Integer", "NBits",
                                        "QGemm",    "QAttention", "QEmbed",  "QMoE",    "Bnb4"};
    for (size_t i = 0; !node->callee && i < OM_COUNT(MARKS); i++)
        if (om_str_find(node->op_type, MARKS[i]) != SIZE_MAX)
            return true;
    return false;
}

bool om_model_is_quantized(om_model *model) {
    om_nodes nodes = om_model_nodes(model);
    for (size_t i = 0; i < nodes.count; i++)
        if (om_node_is_quantized(nodes.items[i]))
            return true;
    return false;
}

static const om_datum *single_number(om_ctx *ctx, const om_value *value) {
    const om_tensor *tensor =
        value && value->initializer ? value->initializer : om_value_tensor(value);
    return tensor && om_tensor_count(tensor) == 1 ? om_constant_numbers(ctx, value) : NULL;
}

// Every quantized operator takes an operand's scale and zero point right after it.
void om_order_dequantizing(om_probe *probe) {
    om_ctx *ctx = probe->model->ctx;
    for (size_t n = 0; n < probe->nodes.count; n++) {
        const om_node *node = probe->nodes.items[n];
        for (size_t i = 0; i + 1 < node->input_count && om_node_is_quantized(node); i++) {
            const om_value *value = node->inputs[i];
            size_t tap = value && om_type_kind(value->type) != OM_KIND_FLOATING
                             ? om_probe_tap(probe, value)
                             : SIZE_MAX;
            const om_datum *scale =
                tap != SIZE_MAX ? single_number(ctx, node->inputs[i + 1]) : NULL;
            if (!scale || om_type_kind(scale->elem) != OM_KIND_FLOATING ||
                om_str_is(node->op_type, "QuantizeLinear"))
                continue;
            const om_datum *zero = single_number(ctx, om_node_input(node, i + 2));
            probe->orders[tap].affine =
                (om_affine){om_datum_real(scale, 0), zero ? om_datum_real(zero, 0) : 0};
        }
    }
}

// The first source of that operator, if the event is of the other; or NULL.
static const om_event *step_back(const om_event *event, const char *op_type,
                                 const char *source_type) {
    for (size_t i = 0; event && om_event_is(event, op_type) && i < event->sources.count; i++)
        if (om_event_is(event->sources.items[i], source_type))
            return event->sources.items[i];
    return NULL;
}

static bool is_cast_product(const om_event *event) {
    return step_back(event, "Cast", "MatMulInteger") || step_back(event, "Cast", "ConvInteger");
}

bool om_is_integer_step(const om_event *event) {
    return om_event_is(event, "DynamicQuantizeLinear") || om_event_is(event, "MatMulInteger") ||
           om_event_is(event, "ConvInteger") || is_cast_product(event) ||
           step_back(event, "Mul", "DynamicQuantizeLinear");
}

static bool is_scaled_product(const om_event *event) {
    return is_cast_product(step_back(event, "Mul", "Cast"));
}

static bool is_product(const om_event *event, bool with_bias) {
    return (om_event_is(event, "MatMul") || om_event_is(event, "Gemm") ||
            om_event_is(event, "Conv")) &&
           (om_node_input(om_event_node(event), 2) != NULL) == with_bias;
}

bool om_ends_product(const om_event *event, const om_event *other) {
    return is_product(other, true) ? is_scaled_product(step_back(event, "Add", "Mul"))
                                   : is_product(other, false) && is_scaled_product(event);
}

bool om_lacks_bias(const om_event *event, const om_event *other) {
    const om_event *next = event->users.count == 1 ? event->users.items[0] : NULL;
    return is_scaled_product(event) &&
           (is_product(other, true) || (next && next->hint && is_product(next->hint, true) &&
                                        om_ends_product(next, next->hint)));
}
