// Reading a sequence's elements straight from the tensor that it was split from.
#include "check/shapes.h"
#include "ir/shape.h"
#include "repair/tensorrt/tensorrt.h"

static om_value *int64_op(om_site site, const char *op_type, om_value *a, om_value *b) {
    return om_emit(site, op_type, OM_INT64, OM_IN(a, b));
}

static om_value *size_along(om_site site, om_value *value, int64_t axis) {
    om_value *shape = om_emit(site, "Shape", OM_INT64, OM_IN(value));
    return om_trt_gather(site, shape, om_emit_scalar(site, OM_INT64, (double)axis), 0);
}

om_value *om_trt_piece_count(om_site site, const om_trt_pieces *pieces) {
    if (pieces->sizes && om_value_rank(pieces->sizes) == 1)
        return size_along(site, pieces->sizes, 0);
    om_value *total = size_along(site, pieces->whole, pieces->axis);
    if (!pieces->sizes)
        return total;
    // The last piece may be short.
    om_value *size = om_emit_cast(site, pieces->sizes, OM_INT64);
    om_value *slack = int64_op(site, "Sub", size, om_emit_scalar(site, OM_INT64, 1));
    return int64_op(site, "Div", int64_op(site, "Add", total, slack), size);
}

// Where each piece ends. Constant sizes are summed here, as TensorRT lists CumSum only for floats.
static om_value *piece_ends(om_site site, om_value *sizes) {
    om_ctx *ctx = site.graph->model->ctx;
    const om_tensor *tensor = om_value_tensor(sizes);
    om_numbers numbers;
    if (!tensor || !om_tensor_read(ctx, tensor, SIZE_MAX, &numbers)) {
        om_value *wide = om_emit_cast(site, sizes, OM_INT64);
        return int64_op(site, "CumSum", wide, om_emit_scalar(site, OM_INT64, 0));
    }
    int64_t *ends = OM_ARRAY(ctx, int64_t, numbers.count);
    uint64_t end = 0;
    for (size_t i = 0; i < numbers.count; i++) {
        end += (uint64_t)numbers.ints[i];
        ends[i] = (int64_t)end;
    }
    return om_emit_ints(site, ends, numbers.count);
}

om_value *om_trt_piece_at(om_site site, const om_trt_pieces *pieces, om_value *position) {
    if (pieces->squeezed)
        return om_trt_gather(site, pieces->whole, position, pieces->axis);
    om_value *index = om_trt_unsqueeze(site, position, 0);
    if (!pieces->sizes)
        return om_trt_gather(site, pieces->whole, index, pieces->axis);
    om_value *size = om_emit_cast(site, pieces->sizes, OM_INT64);
    if (om_value_rank(pieces->sizes) == 0) {
        om_value *start = int64_op(site, "Mul", index, size);
        om_value *end = int64_op(site, "Add", start, size);
        return om_trt_slice(site, pieces->whole, start, end, pieces->axis);
    }
    om_value *end = om_trt_gather(site, piece_ends(site, pieces->sizes), index, 0);
    om_value *start = int64_op(site, "Sub", end, om_trt_gather(site, size, index, 0));
    return om_trt_slice(site, pieces->whole, start, end, pieces->axis);
}

static om_value *move_axis(om_site site, om_value *value, int rank, int from, int to) {
    if (from == to)
        return value;
    int64_t *order = OM_ARRAY(site.graph->model->ctx, int64_t, (size_t)rank);
    for (int place = 0, other = 0; place < rank; place++) {
        other += other == from;
        order[place] = place == to ? from : other++;
    }
    om_value *moved = om_emit(site, "Transpose", value->type, OM_IN(value));
    om_node_set_ints(moved->producer, "perm", order, (size_t)rank);
    return moved;
}

static om_value *sizes_between(om_site site, om_value *shape, int from, int to) {
    om_value *start = om_trt_ints1(site, from);
    return om_trt_slice(site, shape, start, om_trt_ints1(site, to), 0);
}

static om_value *merge_with_next_axis(om_site site, om_value *value, int rank, int axis) {
    om_value *shape = om_emit(site, "Shape", OM_INT64, OM_IN(value));
    om_value *parts[3];
    size_t count = 0;
    if (axis > 0)
        parts[count++] = sizes_between(site, shape, 0, axis);
    om_value *outer = sizes_between(site, shape, axis, axis + 1);
    parts[count++] = int64_op(site, "Mul", outer, sizes_between(site, shape, axis + 1, axis + 2));
    if (axis + 2 < rank)
        parts[count++] = sizes_between(site, shape, axis + 2, rank);
    om_value *merged = om_trt_with_axis(om_emit(site, "Concat", OM_INT64, parts, count), 0);
    om_value *result = om_emit(site, "Reshape", value->type, OM_IN(value, merged));
    const om_schema *reshape = result->producer->schema;
    if (reshape && om_schema_attr(reshape, om_str_of("allowzero")))
        om_node_set_attr(result->producer, "allowzero", OM_ATTR_INT)->i = 1;
    return result;
}

om_value *om_trt_join_pieces(om_site site, const om_trt_pieces *pieces, int axis, bool new_axis) {
    int from = (int)(pieces->axis < 0 ? pieces->axis + pieces->rank : pieces->axis);
    om_value *stacked = move_axis(site, pieces->whole, pieces->rank, from, axis);
    return new_axis ? stacked : merge_with_next_axis(site, stacked, pieces->rank, axis);
}
