// What TensorRT's version of an operator does not take. The facts are from the table, the changelog
// and the source of onnx-tensorrt, and from the engines that TensorRT-RTX would not build.
#include "ir/shape.h"
#include "ops/origin.h"
#include "targets/tensorrt.h"

enum { LARGEST_K = 3840, LARGEST_ZERO_POINT = 1 << 16 };

static bool always(const om_node *node, const om_restriction *row) {
    (void)node, (void)row;
    return true;
}

static bool takes_integers(const om_node *node, const om_restriction *row) {
    return om_type_kind(node->inputs[row->number]->type) == OM_KIND_INTEGER;
}

static bool is_large_k(const om_node *node, const om_restriction *row) {
    int64_t k = om_attr_int(node, "k", 0);
    om_known_int(om_node_input(node, (size_t)row->number), &k);
    return k > LARGEST_K;
}

static bool is_asymmetric(const om_node *node, const om_restriction *row) {
    const om_value *zero_point = om_node_input(node, (size_t)row->number);
    const om_value *quantized =
        node->op == OM_OP_QuantizeLinear ? node->outputs[0] : node->inputs[0];
    om_elem elem = quantized ? om_type_elem(quantized->type) : OM_UNKNOWN;
    if (elem && elem != OM_INT8 && elem != OM_INT4 && elem != OM_FLOAT8E4M3FN &&
        elem != OM_FLOAT4E2M1)
        return true;
    const om_tensor *tensor = zero_point ? om_value_tensor(zero_point) : NULL;
    om_numbers numbers = {0};
    if (tensor && om_tensor_read(node->graph->model->ctx, tensor, LARGEST_ZERO_POINT, &numbers))
        for (size_t i = 0; i < numbers.count; i++)
            if (numbers.ints[i])
                return true;
    return false;
}

// On the axis that `name` gives, or on any if that is NULL.
static bool has_dynamic_size(const om_node *node, const om_restriction *row) {
    const om_shape *shape = node->inputs[0]->shape;
    int64_t axis = row->name ? om_attr_int(node, row->name, node->schema->since < 13 ? 1 : -1) : 0;
    for (int i = 0; shape && i < shape->rank; i++)
        if ((!row->name || i == axis || i == axis + shape->rank) && !om_dim_fixed(shape->dims[i]))
            return true;
    return !shape && !row->name;
}

static bool has_capitals(const om_node *node, const om_restriction *row) {
    om_str text = om_attr_string(node, row->name, "");
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] >= 'A' && text.ptr[i] <= 'Z')
            return true;
    return false;
}

static bool takes_diagonal(const om_node *node, const om_restriction *row) {
    om_str text = om_attr_string(node, row->name, "");
    for (size_t i = 0; i < text.len && text.ptr[i] != '-'; i++)
        for (size_t k = i; k > 0 && text.ptr[k - 1] != ','; k--)
            if (text.ptr[k - 1] == text.ptr[i] && text.ptr[i] >= 'A')
                return true;
    return false;
}

static bool has_higher_norm(const om_node *node, const om_restriction *row) {
    return om_attr_int(node, row->name, 2) > 2;
}

static bool directions_differ(const om_node *node, const om_restriction *row) {
    const om_attr *attr = om_node_attr(node, row->name);
    if (!attr || !om_str_is(om_attr_string(node, "direction", ""), "bidirectional"))
        return false;
    for (size_t i = 0, half = attr->count / 2; attr->kind == OM_ATTR_STRINGS && i < half; i++)
        if (!om_str_eq(attr->strings[i], attr->strings[half + i]))
            return true;
    return false;
}

static bool is_complex_signal(const om_node *node, const om_restriction *row) {
    (void)row;
    const om_shape *shape = node->inputs[0]->shape;
    return shape && shape->rank == 3 && om_dim_is(shape->dims[2], 2);
}

// The parser then takes the axes to be all of the data's.
static bool omits_some_axes(const om_node *node, const om_restriction *row) {
    const om_value *starts = om_node_input(node, 1);
    const om_shape *data = node->inputs[0]->shape, *list = starts ? starts->shape : NULL;
    return !om_has_input(node, row) && data && list && list->rank == 1 &&
           om_dim_fixed(list->dims[0]) && list->dims[0]->number < data->rank;
}

static bool is_sized_by_half(const om_node *node, const om_restriction *row) {
    (void)row;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_node *maker = node->inputs[i] ? node->inputs[i]->producer : NULL;
        if (maker && maker->op == OM_OP_Cast && maker->inputs[0]->type == OM_FLOAT16 &&
            om_depends_on_inputs(maker->inputs[0]))
            return true;
    }
    return false;
}

// By any operand from `number` on.
static bool is_sized_by_control(const om_node *node, const om_restriction *row) {
    for (size_t i = (size_t)row->number; i < node->input_count; i++)
        if (om_depends_on_control(node->inputs[i]))
            return true;
    return false;
}

#define COMPUTED(op, index, release, text)                                                         \
    OM_REFUSES(op, om_is_computed, text " that is not a constant", .number = (index),              \
               .lifted_in = (release))
#define AXES(op) COMPUTED(op, 1, 0, "a list of axes")
#define BY_CONTROL(op, index)                                                                      \
    OM_REFUSES(op, is_sized_by_control, "sizes that a Loop or an If decides", .number = (index))
#define DILATED(op) OM_REFUSES(op, om_is_dilated, "dilations", .name = "dilations")
#define QUANTIZES(op)                                                                              \
    OM_REFUSES(op, is_asymmetric, "anything but symmetric int8, int4, float8e4m3fn or float4e2m1", \
               .number = 2)
#define TWO_WAY(op)                                                                                \
    OM_REFUSES(op, directions_differ, "other activations in reverse", .name = "activations")
#define TRANSFORMS(mode)                                                                           \
    OM_REFUSES(Resize, om_text_is, mode, .name = "coordinate_transformation_mode", .text = (mode))

const om_restriction om_trt_restrictions[] = {
    // The parser asks for a fused kernel, which exists only for some shapes, types and GPUs.
    OM_REFUSES(Attention, always, "a kernel for all shapes and GPUs"),
    DILATED(AveragePool),
    OM_REFUSES(BatchNormalization, om_is_set, "training_mode=1", .name = "training_mode"),
    OM_REFUSES(Constant, om_has_attribute, "a sparse value", .name = "sparse_value"),
    BY_CONTROL(ConstantOfShape, 0),
    COMPUTED(CumSum, 1, OM_TRT_10 + 8, "an axis"),
    QUANTIZES(DequantizeLinear),
    OM_REFUSES(Dropout, om_is_training_dropout, "training mode", .number = 2),
    OM_REFUSES(Einsum, has_capitals, "capital letters", .name = "equation"),
    OM_REFUSES(Einsum, om_text_has, "an ellipsis", .name = "equation", .text = "...",
               .lifted_in = OM_TRT_10 + 4),
    OM_REFUSES(Einsum, takes_diagonal, "a diagonal", .name = "equation", .lifted_in = OM_TRT_11),
    BY_CONTROL(Expand, 1),
    OM_REFUSES(EyeLike, has_dynamic_size, "dynamic sizes"),
    OM_REFUSES(GridSample, om_rank_is_not, "an input that is not 4-d", .number = 4,
               .lifted_in = OM_TRT_11 + 2),
    TWO_WAY(GRU),
    OM_REFUSES(Hardmax, has_dynamic_size, "a dynamic size on its axis", .name = "axis"),
    OM_REFUSES(LayerNormalization, om_has_output, "more than one output", .number = 1),
    OM_REFUSES(LayerNormalization, om_has_output, "more than one output", .number = 2),
    DILATED(LpPool),
    OM_REFUSES(LpPool, has_higher_norm, "a p above 2", .name = "p"),
    OM_REFUSES(LSTM, om_is_set, "input_forget=1", .name = "input_forget"),
    OM_REFUSES(LSTM, om_is_set, "layout=1", .name = "layout"),
    TWO_WAY(LSTM),
    DILATED(MaxPool),
    OM_REFUSES(MaxPool, om_has_output, "the indices as an output", .number = 1),
    COMPUTED(OneHot, 1, 0, "a depth"),
    COMPUTED(Pad, 3, OM_TRT_10 + 4, "a list of axes"),
    OM_REFUSES(Pad, om_text_is, "mode=wrap", .name = "mode", .text = "wrap",
               .lifted_in = OM_TRT_10),
    QUANTIZES(QuantizeLinear),
    BY_CONTROL(Range, 0),
    OM_REFUSES(Range, is_sized_by_half, "a bound that is computed in float16"),
    AXES(ReduceL1),
    AXES(ReduceL2),
    AXES(ReduceLogSum),
    AXES(ReduceLogSumExp),
    AXES(ReduceMax),
    AXES(ReduceMean),
    AXES(ReduceMin),
    AXES(ReduceProd),
    AXES(ReduceSum),
    AXES(ReduceSumSquare),
    OM_REFUSES(Relu, takes_integers, "integers"),
    BY_CONTROL(Reshape, 1),
    OM_REFUSES(Resize, om_is_set, "antialiasing", .name = "antialias"),
    TRANSFORMS("half_pixel_symmetric"),
    TRANSFORMS("tf_crop_and_resize"),
    OM_REFUSES(Resize, om_text_is_not, "a kept aspect ratio", .name = "keep_aspect_ratio_policy",
               .text = "stretch"),
    OM_REFUSES(RotaryEmbedding, om_shares_angles, "one cache for all rows of a batch"),
    TWO_WAY(RNN),
    OM_REFUSES(ScatterElements, om_text_is_not, "a reduction", .name = "reduction", .text = "none",
               .lifted_in = OM_TRT_10),
    OM_REFUSES(ScatterND, om_text_is_not, "a reduction", .name = "reduction", .text = "none"),
    COMPUTED(Slice, 3, OM_TRT_10 + 3, "a list of axes"),
    OM_REFUSES(Slice, omits_some_axes, "fewer bounds than axes, and no list of them", .number = 3),
    BY_CONTROL(Slice, 1),
    COMPUTED(Squeeze, 1, OM_TRT_10 + 7, "a list of axes"),
    OM_REFUSES(STFT, is_complex_signal, "a complex signal"),
    COMPUTED(STFT, 1, 0, "a step"),
    COMPUTED(STFT, 2, 0, "a window"),
    OM_REFUSES(TopK, is_large_k, "a k above 3840", .number = 1),
    COMPUTED(Unsqueeze, 1, OM_TRT_10 + 7, "a list of axes"),
    {0},
};
