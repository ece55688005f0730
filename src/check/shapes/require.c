// The requirements that operators share, and the words for a broken one.
#include "check/shapes/rule.h"

#include <inttypes.h>

static const char *describe_operands(om_infer *at) {
    enum { MOST = 6 };
    om_text text = {.ctx = at->ctx};
    for (size_t i = 0; i < at->node->input_count && i < MOST; i++) {
        const om_shape *shape = om_in(at, i);
        if (!shape)
            continue;
        om_text_printf(&text, "%s%.*s has shape %s", text.len ? "; " : "",
                       OM_S(at->node->inputs[i]->name),
                       om_sizes_text(at->ctx, shape->rank, shape->dims));
        if (shape->data && shape->rank == 1 && i > 0 &&
            om_type_kind(at->node->inputs[i]->type) == OM_KIND_INTEGER)
            om_text_printf(&text, " and holds %s",
                           om_sizes_text(at->ctx, shape->count, shape->data));
    }
    return text.len ? om_text_cstr(&text) : NULL;
}

om_flaw *om_refuse(om_infer *at, om_code code, unsigned fails, const char *format, ...) {
    if (at->refused && !(fails & ~at->refused))
        return NULL;
    at->refused |= fails;
    om_flaw flaw = {.node = at->node, .code = code, .fails = fails, .reshape_rank = -1};
    va_list arguments;
    va_start(arguments, format);
    const char *rest = om_vformat(at->ctx, format, arguments);
    va_end(arguments);
    flaw.message = om_format(at->ctx, "%s%s", at->node->schema->name, rest);
    flaw.operands = describe_operands(at);
    OM_PUSH(at->ctx, at->flaws, flaw);
    return &at->flaws.items[at->flaws.count - 1];
}

const char *om_text_of(om_infer *at, om_dim dim) {
    return om_dim_text(at->ctx, dim);
}

const char *om_in_name(const om_infer *at, size_t index) {
    const om_formal *formal = om_schema_input(at->node->schema, index);
    return formal ? formal->name : "?";
}

void om_note_need(om_infer *at, om_need_kind kind, om_dim a, om_dim b) {
    if (a == b || !a || !b || !(a->newest_symbol | b->newest_symbol) || at->guards ||
        at->assumptions || (kind == OM_NEED_BROADCAST && (om_dim_is(a, 1) || om_dim_is(b, 1))))
        return;
    OM_PUSH(at->ctx, at->needs, ((om_need){at->node, a, b, kind}));
}

bool om_sizes_differ(om_infer *at, om_dim a, om_dim b) {
    om_note_need(at, OM_NEED_EQUAL, a, b);
    return a != b && om_dim_equal(at->dims, a, b) == OM_NO;
}

static om_flaw *refuse_rank(om_infer *at, unsigned fails, size_t index, int least, int most) {
    const char *wanted = least == most               ? om_format(at->ctx, "%d", least)
                         : most >= OM_MAX_SHAPE_RANK ? om_format(at->ctx, "at least %d", least)
                                                     : om_format(at->ctx, "%d to %d", least, most);
    int rank = om_in(at, index)->rank;
    return om_refuse(at, OM_CODE_WRONG_RANK, fails, "'s input %s has %d %s, but must have %s",
                     om_in_name(at, index), rank, rank == 1 ? "dimension" : "dimensions", wanted);
}

const om_shape *om_need_rank(om_infer *at, unsigned fails, size_t index, int least, int most) {
    const om_shape *shape = om_in(at, index);
    if (!shape || (shape->rank >= least && shape->rank <= most))
        return shape;
    refuse_rank(at, fails, index, least, most);
    return NULL;
}

static void need_small_rank(om_infer *at, unsigned fails, size_t index, int rank) {
    const om_shape *shape = om_in(at, index);
    if (!shape || shape->rank == rank)
        return;
    om_flaw *flaw = refuse_rank(at, fails, index, rank, rank);
    int wide_axes = 0;
    for (int i = 0; i < shape->rank; i++)
        wide_axes += !om_dim_is(shape->dims[i], 1);
    if (flaw && wide_axes <= rank) {
        flaw->operand = index;
        flaw->reshape_rank = rank;
        at->refused = 0; // the next operand may need the same
    }
}

void om_need_scalar(om_infer *at, unsigned fails, size_t index) {
    need_small_rank(at, fails, index, 0);
}

void om_need_vector(om_infer *at, unsigned fails, size_t index) {
    need_small_rank(at, fails, index, 1);
}

void om_need_single(om_infer *at, unsigned fails, size_t index) {
    const om_shape *shape = om_in(at, index);
    for (int i = 0; shape && i < shape->rank; i++)
        if (om_dim_equal(at->dims, shape->dims[i], om_number(at, 1)) == OM_NO)
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, fails,
                      "'s input %s has shape %s, but must be a single number",
                      om_in_name(at, index), om_sizes_text(at->ctx, shape->rank, shape->dims));
}

void om_need_shape(om_infer *at, unsigned fails, size_t index, int rank, const om_dim *sizes) {
    const om_shape *shape = om_need_rank(at, fails, index, rank, rank);
    for (int i = 0; shape && i < rank; i++)
        if (om_sizes_differ(at, shape->dims[i], sizes[i]))
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, fails, "'s input %s has shape %s, but must be %s",
                      om_in_name(at, index), om_sizes_text(at->ctx, rank, shape->dims),
                      om_sizes_text(at->ctx, rank, sizes));
}

static bool cannot_stretch(om_infer *at, om_dim size, om_dim to) {
    // Only a sum can skip 1 within its bounds, as 2*n does; the rest need no proof tried.
    if (!size || size == to || (size->least <= 1 && size->most >= 1 && size->kind != OM_DIM_SUM))
        return false;
    return om_dim_equal(at->dims, size, om_number(at, 1)) == OM_NO &&
           om_dim_equal(at->dims, size, to) == OM_NO;
}

void om_need_stretch(om_infer *at, unsigned fails, size_t index, int rank, const om_dim *sizes) {
    const om_shape *shape = om_need_rank(at, fails, index, 0, rank);
    for (int i = 1; shape && i <= shape->rank; i++) {
        om_note_need(at, OM_NEED_BROADCAST, om_size(shape, -i), sizes[rank - i]);
        if (cannot_stretch(at, om_size(shape, -i), sizes[rank - i]))
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, fails,
                      "'s input %s has shape %s, which does not broadcast to %s",
                      om_in_name(at, index), om_sizes_text(at->ctx, shape->rank, shape->dims),
                      om_sizes_text(at->ctx, rank, sizes));
    }
}

om_dim om_need_equal(om_infer *at, unsigned fails, om_dim a, const char *a_is, om_dim b,
                     const char *b_is) {
    if (!om_sizes_differ(at, a, b))
        return !a || om_dim_fixed(b) ? b : a;
    om_refuse(at, OM_CODE_SHAPE_MISMATCH, fails, " has %s %s, but %s %s", om_text_of(at, a), a_is,
              om_text_of(at, b), b_is);
    return NULL;
}

om_dim om_need_multiple(om_infer *at, unsigned fails, om_dim a, const char *a_is, om_dim b,
                        const char *b_is) {
    om_note_need(at, OM_NEED_MULTIPLE, a, b);
    if (!om_dim_fixed(a) || !om_dim_fixed(b) || (b->number > 0 && a->number % b->number == 0))
        return om_dim_floor_div(at->dims, a, b);
    om_refuse(at, OM_CODE_SHAPE_MISMATCH, fails, " has %s %s, which is no multiple of %s %s",
              om_text_of(at, a), a_is, om_text_of(at, b), b_is);
    return NULL;
}

void om_need_true_size(om_infer *at, unsigned fails, om_dim size) {
    if (size && size->most < 0)
        om_refuse(at, OM_CODE_BAD_SIZE, fails, " works along an axis of size %s",
                  om_text_of(at, size));
}

int om_need_axis(om_infer *at, unsigned fails, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    om_refuse(at, OM_CODE_BAD_AXIS, fails, " names axis %" PRId64 " of a tensor with %d %s", axis,
              rank, rank == 1 ? "dimension" : "dimensions");
    return -1;
}

bool om_need_axes(om_infer *at, unsigned fails, const om_list *list, int rank, int *axes) {
    if (!list->fixed)
        return false;
    for (int i = 0; i < list->count; i++) {
        axes[i] = om_need_axis(at, fails, list->items[i]->number, rank);
        if (axes[i] < 0)
            return false;
        for (int j = 0; j < i; j++) {
            if (axes[j] == axes[i]) {
                om_refuse(at, OM_CODE_BAD_AXIS, fails, " names axis %d twice", axes[i]);
                return false;
            }
        }
    }
    return true;
}

int om_need_broadcast(om_infer *at, unsigned fails, om_sizes sizes, int rank, const om_dim *more,
                      int more_rank) {
    int result_rank = rank > more_rank ? rank : more_rank;
    om_sizes result;
    for (int i = 1; i <= result_rank; i++) {
        om_dim a = i <= rank ? sizes[rank - i] : more[more_rank - i];
        om_dim b = i <= more_rank ? more[more_rank - i] : a;
        if (a != b)
            om_note_need(at, OM_NEED_BROADCAST, a, b);
        bool clash = a != b && cannot_stretch(at, a, b) && cannot_stretch(at, b, a);
        if (clash)
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, fails,
                      " cannot broadcast shapes %s and %s: %s and %s differ, and neither is 1",
                      om_sizes_text(at->ctx, rank, sizes), om_sizes_text(at->ctx, more_rank, more),
                      om_text_of(at, a), om_text_of(at, b));
        result[result_rank - i] = clash ? NULL : om_dim_broadcast(at->dims, a, b);
    }
    for (int i = 0; i < result_rank; i++)
        sizes[i] = result[i];
    return result_rank;
}
