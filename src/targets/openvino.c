// OpenVINO's ONNX front end and CPU plug-in.
#include "ir/shape.h"
#include "targets/probed.h"

static bool is_filled_with(const om_value *list, int64_t number) {
    const om_shape *shape = list->shape;
    for (int i = 0; shape && shape->data && i < shape->count; i++)
        if (!om_dim_is(shape->data[i], number))
            return false;
    return shape && shape->data;
}

// What a Slice takes the first elements of; for any other value, that value.
static const om_value *uncropped(const om_value *value) {
    const om_node *slice = value->producer;
    if (!slice || slice->op != OM_OP_Slice || !om_node_input(slice, 1))
        return value;
    const om_value *steps = om_node_input(slice, 4);
    bool crops = is_filled_with(slice->inputs[1], 0) && (!steps || is_filled_with(steps, 1));
    return crops ? slice->inputs[0] : value;
}

// ONNX lets the indices be shorter than the data on every axis. A Slice that makes them fit is
// optimized away.
static bool has_short_indices(const om_node *node, const om_restriction *row) {
    const om_shape *data = uncropped(node->inputs[0])->shape, *indices = node->inputs[1]->shape;
    int64_t axis = om_attr_int(node, row->name, 0);
    for (int i = 0; data && indices && i < data->rank && i < indices->rank; i++)
        if (i != axis && i != axis + data->rank && om_dim_fixed(data->dims[i]) &&
            om_dim_fixed(indices->dims[i]) && data->dims[i] != indices->dims[i])
            return true;
    return false;
}

// It divides by the whole window, also where that hangs over the padding.
static bool counts_overhang(const om_node *node, const om_restriction *row) {
    const om_attr *pads = om_node_attr(node, row->name),
                  *kernel = om_node_attr(node, "kernel_shape"),
                  *strides = om_node_attr(node, "strides");
    const om_shape *shape = node->inputs[0]->shape;
    if (!om_attr_int(node, "ceil_mode", 0) || !om_attr_int(node, "count_include_pad", 0) || !pads ||
        !kernel || !strides || !shape || pads->count != 2 * kernel->count ||
        strides->count != kernel->count || shape->rank != (int)kernel->count + 2)
        return false;
    bool is_padded = false, overhangs = false;
    for (size_t i = 0; i < kernel->count; i++) {
        om_dim size = shape->dims[i + 2];
        uint64_t padding = (uint64_t)pads->ints[i] + (uint64_t)pads->ints[i + kernel->count];
        is_padded |= padding != 0;
        overhangs |=
            strides->ints[i] > 1 &&
            (!om_dim_fixed(size) || ((uint64_t)size->number + padding - (uint64_t)kernel->ints[i]) %
                                        (uint64_t)strides->ints[i]);
    }
    return is_padded && overhangs;
}

static bool tests_top_values(const om_node *node, const om_restriction *row) {
    const om_node *maker = node->inputs[0]->producer;
    while (maker && maker->op == OM_OP_Identity)
        maker = maker->inputs[0]->producer;
    return maker && maker->op == OM_OP_TopK && om_int_is(node, row);
}

static bool mixes_types(const om_node *node, const om_restriction *row) {
    (void)row;
    for (uint32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != node->inputs[0]->type)
            return true;
    return false;
}

static const om_restriction QUIRKS[] = {
    OM_REFUSES(AveragePool, counts_overhang, "both ceil_mode and counted padding", .name = "pads"),
    OM_REFUSES(BatchNormalization, mixes_types, "operands of two types"),
    OM_REFUSES(Cast, tests_top_values, "to=bool, right after a TopK", .name = "to",
               .number = OM_BOOL),
    OM_REFUSES(Dropout, om_is_training_dropout, "training mode", .number = 2),
    OM_REFUSES(GatherElements, has_short_indices, "indices shorter than its data", .name = "axis"),
    {0},
};

static om_gap find_gap(const om_target *target, const om_gap_query *query) {
    return om_probed_gap(target, query, &om_openvino_probed, QUIRKS);
}

static om_target describe(om_ctx *ctx, int release) {
    (void)ctx, (void)release;
    return (om_target){.name = "openvino",
                       .title = "OpenVINO",
                       .code_prefix = "target",
                       .traits = OM_CONVERTS | OM_LACKS_FUNCTIONS | OM_LACKS_SEQUENCES |
                                 OM_LACKS_OPTIONALS | OM_NEEDS_IF_RANKS | OM_LACKS_INT64 |
                                 OM_ROUNDS_INTEGERS | OM_NEEDS_OWN_RESULTS,
                       .oldest_opset = 1,
                       .newest_opset = 24,
                       .lacking_types = 1U << OM_DOUBLE | 1U << OM_STRING | OM_COMPLEX_TYPES,
                       .bindable_types = 1U << OM_DOUBLE,
                       .find_gap = find_gap};
}

const om_family om_openvino_family = {"openvino", NULL, describe};
