// Reading a sequence's elements straight from the tensor that it was split from.
#include "check/shapes.h"
#include "legalize/lower/lower.h"

om_value *om_piece_count(om_builder *b, const om_pieces *pieces) {
    if (pieces->sizes && om_value_rank(pieces->sizes) == 1)
        return om_size_of(b, pieces->sizes, 0);
    om_value *total = om_size_of(b, pieces->whole, pieces->axis);
    if (!pieces->sizes)
        return total;
    // The last piece may be short.
    om_value *size = om_cast(b, pieces->sizes, OM_INT64);
    return OM_MAKE(b, "Div", OM_MAKE(b, "Add", total, om_by(b, "Sub", size, 1)), size);
}

// Where each piece ends. Constant sizes are summed here, as some targets lack CumSum on integers.
static om_value *piece_ends(om_builder *b, om_value *sizes) {
    om_numbers numbers;
    if (!om_fact_numbers(b->facts, sizes, &numbers))
        return om_by(b, "CumSum", sizes, 0);
    int64_t *ends = OM_ARRAY(b->ctx, int64_t, numbers.count);
    uint64_t end = 0;
    for (size_t i = 0; i < numbers.count; i++) {
        end += (uint64_t)numbers.ints[i];
        ends[i] = (int64_t)end;
    }
    return om_ints(b, ends, numbers.count);
}

om_value *om_piece_at(om_builder *b, const om_pieces *pieces, om_value *position) {
    if (pieces->squeezed)
        return om_gather(b, pieces->whole, position, pieces->axis);
    om_value *index = om_unsqueeze(b, position, 0), *start, *end;
    if (!pieces->sizes)
        return om_gather(b, pieces->whole, index, pieces->axis);
    om_value *size = om_cast(b, pieces->sizes, OM_INT64);
    if (om_value_rank(pieces->sizes) == 0) {
        start = OM_MAKE(b, "Mul", index, size);
        end = OM_MAKE(b, "Add", start, size);
    } else {
        end = om_gather(b, piece_ends(b, size), index, 0);
        start = OM_MAKE(b, "Sub", end, om_gather(b, size, index, 0));
    }
    return OM_MAKE(b, "Slice", pieces->whole, start, end, OM_INTS(b, pieces->axis));
}

static om_value *merge_with_next_axis(om_builder *b, om_value *value, int rank, int axis) {
    om_value *shape = OM_MAKE(b, "Shape", value), *parts[3];
    size_t count = 0;
    if (axis > 0)
        parts[count++] = om_slice(b, shape, 0, 0, axis);
    om_value *outer = om_slice(b, shape, 0, axis, axis + 1);
    parts[count++] = OM_MAKE(b, "Mul", outer, om_slice(b, shape, 0, axis + 1, axis + 2));
    if (axis + 2 < rank)
        parts[count++] = om_slice(b, shape, 0, axis + 2, rank);
    return om_reshape(b, value, om_concat(b, 0, parts, count));
}

om_value *om_join_pieces(om_builder *b, const om_pieces *pieces, int axis, bool new_axis) {
    int from = (int)(pieces->axis < 0 ? pieces->axis + pieces->rank : pieces->axis);
    om_value *stacked = om_move_axis(b, pieces->whole, pieces->rank, from, axis);
    return new_axis ? stacked : merge_with_next_axis(b, stacked, pieces->rank, axis);
}
