// Attributes and operands that TensorRT's version of an operator does not take.
#include "ir/shape.h"
#include "targets/tensorrt.h"

enum { LARGEST_K = 3840, LARGEST_ZERO_POINT = 1 << 16 };

typedef struct restriction restriction;
struct restriction {
    om_op op;
    bool (*breaks)(const om_node *node, const restriction *rule);
    const char *name, *text; // an attribute and a value, for the tests that need them
    size_t index;            // an operand, likewise
    int lifted_in;           // 0 if no release allows it
    const char *what;
};

static bool is_set(const om_node *node, const restriction *rule) {
    return om_attr_float(node, rule->name, 0) != 0 || om_attr_int(node, rule->name, 0) != 0;
}

static bool text_is(const om_node *node, const restriction *rule) {
    return om_str_is(om_attr_string(node, rule->name, ""), rule->text);
}

static bool text_is_not(const om_node *node, const restriction *rule) {
    return !om_str_is(om_attr_string(node, rule->name, rule->text), rule->text);
}

static bool text_has(const om_node *node, const restriction *rule) {
    return om_str_find(om_attr_string(node, rule->name, ""), rule->text) != SIZE_MAX;
}

static bool is_dilated(const om_node *node, const restriction *rule) {
    const om_attr *attr = om_node_attr(node, rule->name);
    for (size_t i = 0; attr && attr->kind == OM_ATTR_INTS && i < attr->count; i++)
        if (attr->ints[i] != 1)
            return true;
    return false;
}

static bool has_attribute(const om_node *node, const restriction *rule) {
    return om_node_attr(node, rule->name) != NULL;
}

// From `index` on.
static bool has_inputs(const om_node *node, const restriction *rule) {
    for (size_t i = rule->index; i < node->input_count; i++)
        if (node->inputs[i])
            return true;
    return false;
}

static bool has_outputs(const om_node *node, const restriction *rule) {
    for (size_t i = rule->index; i < node->output_count; i++)
        if (node->outputs[i])
            return true;
    return false;
}

// In a function, a caller may yet pass a constant.
static bool varies(const om_node *node, const restriction *rule) {
    const om_value *value = om_node_input(node, rule->index);
    if (!value || value->initializer || om_value_tensor(value) || node->graph->function)
        return false;
    const om_shape *shape = value->shape;
    bool fixed = shape && (shape->data || (shape->rank > 0 && om_dim_is(shape->dims[0], 0)));
    for (int i = 0; fixed && shape->data && i < shape->count; i++)
        fixed = shape->data[i] && shape->data[i]->kind <= OM_DIM_INT;
    return !fixed;
}

static bool is_training(const om_node *node, const restriction *rule) {
    int64_t mode;
    return varies(node, rule) || (om_known_int(om_node_input(node, rule->index), &mode) && mode);
}

static bool is_large_k(const om_node *node, const restriction *rule) {
    int64_t k = om_attr_int(node, "k", 0);
    om_known_int(om_node_input(node, rule->index), &k);
    return k > LARGEST_K;
}

static bool is_not_4d(const om_node *node, const restriction *rule) {
    const om_shape *shape = node->inputs[rule->index]->shape;
    return shape && shape->rank >= 0 && shape->rank != 4;
}

static bool is_asymmetric(const om_node *node, const restriction *rule) {
    const om_value *zero_point = om_node_input(node, rule->index);
    const om_value *quantized =
        node->op == OM_OP_QuantizeLinear ? node->outputs[0] : node->inputs[0];
    om_elem elem = quantized ? om_type_elem(quantized->type) : OM_UNKNOWN;
    if (elem == OM_UINT8 || elem == OM_UINT4 || elem == OM_INT16 || elem == OM_UINT16 ||
        elem == OM_INT32)
        return true;
    const om_tensor *tensor = zero_point ? om_value_tensor(zero_point) : NULL;
    om_numbers numbers = {0};
    if (tensor && om_tensor_read(node->graph->model->ctx, tensor, LARGEST_ZERO_POINT, &numbers))
        for (size_t i = 0; i < numbers.count; i++)
            if (numbers.ints[i])
                return true;
    return false;
}

#define VARYING(op, index, lifted_in, what)                                                        \
    {OM_OP_##op, varies, NULL, NULL, index, lifted_in, what " that is not a constant"}
#define ATTRIBUTE(op, test, name, text, lifted_in, what)                                           \
    {OM_OP_##op, test, name, text, 0, lifted_in, what}
#define OPERAND(op, test, index, what) {OM_OP_##op, test, NULL, NULL, index, 0, what}

static const restriction restrictions[] = {
    OPERAND(Attention, has_inputs, 4, "a cache"),
    OPERAND(Attention, has_outputs, 1, "more than one output"),
    OPERAND(Attention, is_not_4d, 0, "inputs that are not 4-d"),
    ATTRIBUTE(Attention, is_set, "softcap", NULL, 0, "softcap"),
    ATTRIBUTE(AveragePool, is_dilated, "dilations", NULL, 0, "dilations"),
    ATTRIBUTE(Constant, has_attribute, "sparse_value", NULL, 0, "a sparse value"),
    VARYING(CumSum, 1, 0, "an axis"),
    OPERAND(DequantizeLinear, is_asymmetric, 2, "anything but symmetric int8 or smaller types"),
    OPERAND(Dropout, is_training, 2, "training mode"),
    ATTRIBUTE(Einsum, text_has, "equation", "...", OM_TRT_10 + 12, "an ellipsis"),
    OPERAND(GridSample, is_not_4d, 0, "an input that is not 4-d"),
    OPERAND(LayerNormalization, has_outputs, 1, "more than one output"),
    ATTRIBUTE(LpPool, is_dilated, "dilations", NULL, 0, "dilations"),
    ATTRIBUTE(LSTM, is_set, "input_forget", NULL, 0, "input_forget=1"),
    ATTRIBUTE(LSTM, is_set, "layout", NULL, 0, "layout=1"),
    ATTRIBUTE(MaxPool, is_dilated, "dilations", NULL, 0, "dilations"),
    OPERAND(MaxPool, has_outputs, 1, "the indices as an output"),
    VARYING(OneHot, 1, 0, "a depth"),
    ATTRIBUTE(Pad, text_is, "mode", "wrap", OM_TRT_10, "mode=wrap"),
    OPERAND(QuantizeLinear, is_asymmetric, 2, "anything but symmetric int8 or smaller types"),
    VARYING(ReduceL1, 1, 0, "a list of axes"),
    VARYING(ReduceL2, 1, 0, "a list of axes"),
    VARYING(ReduceLogSum, 1, 0, "a list of axes"),
    VARYING(ReduceLogSumExp, 1, 0, "a list of axes"),
    VARYING(ReduceMax, 1, 0, "a list of axes"),
    VARYING(ReduceMean, 1, 0, "a list of axes"),
    VARYING(ReduceMin, 1, 0, "a list of axes"),
    VARYING(ReduceProd, 1, 0, "a list of axes"),
    VARYING(ReduceSum, 1, 0, "a list of axes"),
    VARYING(ReduceSumSquare, 1, 0, "a list of axes"),
    ATTRIBUTE(Resize, is_set, "antialias", NULL, 0, "antialiasing"),
    ATTRIBUTE(Resize, text_is, "coordinate_transformation_mode", "half_pixel_symmetric", 0,
              "half_pixel_symmetric"),
    ATTRIBUTE(Resize, text_is, "coordinate_transformation_mode", "tf_crop_and_resize", 0,
              "tf_crop_and_resize"),
    ATTRIBUTE(Resize, text_is_not, "keep_aspect_ratio_policy", "stretch", 0, "a kept aspect ratio"),
    ATTRIBUTE(ScatterElements, text_is_not, "reduction", "none", OM_TRT_10, "a reduction"),
    ATTRIBUTE(ScatterND, text_is_not, "reduction", "none", 0, "a reduction"),
    VARYING(Slice, 3, OM_TRT_10 + 3, "a list of axes"),
    VARYING(Squeeze, 1, OM_TRT_10 + 7, "a list of axes"),
    OPERAND(TopK, is_large_k, 1, "a k above 3840"),
    VARYING(Unsqueeze, 1, OM_TRT_10 + 7, "a list of axes"),
};

om_gap om_trt_restriction(const om_target *target, const om_gap_query *query) {
    const om_node *node = query->node;
    for (size_t i = 0; node && i < OM_COUNT(restrictions); i++) {
        const restriction *rule = &restrictions[i];
        int lifted_in = rule->lifted_in;
        if (rule->op != node->op || (lifted_in && lifted_in <= target->release) ||
            !rule->breaks(node, rule))
            continue;
        om_gap gap = {.kind = OM_GAP_SETTING,
                      .is_unsure = lifted_in && target->release >= OM_TRT_10};
        if (query->ctx)
            gap.message =
                om_format(query->ctx, "%s %s no %s with %s", target->title,
                          gap.is_unsure ? "at first had" : "has", query->schema->name, rule->what);
        if (query->ctx && lifted_in)
            gap.note =
                om_format(query->ctx, "TensorRT %d.%d has it", lifted_in / 100, lifted_in % 100);
        return gap;
    }
    return (om_gap){0};
}
