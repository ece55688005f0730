// Building a folded constant anew, at the sizes of the run. Each function gives NULL if a size is
// out of reach.
#include "repair/frozen/table.h"

#include <math.h>

enum { KEY_POSITIONS = 16, KEY_TABLE };

typedef struct builder {
    om_size_maker *maker;
    om_ctx *ctx;
    om_dims *dims;
    const om_table *table;
    om_elem working; // the type to compute in
    // The elements at position 0 of the shaped axes, and their shape.
    OM_VEC(size_t) origins;
    int64_t origin_dims[OM_MAX_TABLE_RANK];
} builder;

static om_value *emit(builder *b, const char *op_type, om_value *left, om_value *right) {
    return left && right ? om_emit(b->maker->site, op_type, left->type, OM_IN(left, right)) : NULL;
}

static om_value *cast(builder *b, om_value *value, om_elem elem) {
    return value ? om_emit_cast(b->maker->site, value, elem) : NULL;
}

static om_value *constant(builder *b, om_elem elem, const int64_t *dims, const double *numbers) {
    return om_emit_tensor(b->maker->site,
                          om_tensor_of_reals(b->ctx, elem, b->table->rank, dims, numbers));
}

static om_value *number(builder *b, om_dim size, int64_t offset, om_elem elem) {
    return om_make_number(b->maker, om_dim_affine(b->dims, size, 1, offset), elem, 0);
}

// 0, 1, 2... along an axis that has `trailing` axes after it.
static om_value *positions(builder *b, om_dim size, int trailing) {
    uint64_t key = om_key(om_key(KEY_POSITIONS, size->id), (uint64_t)trailing);
    om_value *made = om_made(b->maker, key);
    if (made)
        return made;
    if (trailing) {
        om_dim sizes[OM_MAX_TABLE_RANK];
        for (int i = 0; i <= trailing; i++)
            sizes[i] = om_dim_int(b->dims, i ? 1 : -1);
        made = om_make_reshape(b->maker, positions(b, size, 0), sizes, trailing + 1);
    } else {
        made = number(b, size, 0, OM_INT64);
        if (!made)
            return NULL;
        om_site site = b->maker->site;
        om_value *zero = om_emit_scalar(site, OM_INT64, 0),
                 *one = om_emit_scalar(site, OM_INT64, 1);
        made = om_emit(site, "Range", OM_INT64, OM_IN(zero, made, one));
    }
    return om_keep_made(b->maker, key, made);
}

static om_value *positions_along(builder *b, int axis) {
    return cast(b, positions(b, b->table->axes[axis].size, b->table->rank - 1 - axis), b->working);
}

// The positions along the axis, times a number for each origin.
static om_value *multiples(builder *b, int axis, const double *factors) {
    om_value *position = positions_along(b, axis);
    return emit(b, "Mul", position, constant(b, b->working, b->origin_dims, factors));
}

static double *room(builder *b) {
    return OM_ARRAY(b->ctx, double, b->origins.count);
}

// Also moves `base` to the far end of an axis that counts from there.
static om_value *build_steps(builder *b, int index, double *base) {
    const om_table *table = b->table;
    const om_table_axis *axis = &table->axes[index];
    double *steps = room(b), last = (double)(axis->count - 1);
    for (size_t i = 0; i < b->origins.count; i++) {
        const double *first = table->numbers + b->origins.items[i];
        double span = first[(axis->count - 1) * axis->stride] - first[0];
        steps[i] = span / last * (axis->scaled ? (double)(axis->count - axis->scaled_by) : 1);
        base[i] += axis->from_end ? span : 0;
    }
    om_value *position = positions_along(b, index);
    if (axis->step)
        return emit(b, "Mul", position, number(b, axis->step, 0, b->working));
    if (axis->from_end)
        position = emit(b, "Sub", position, number(b, axis->size, -1, b->working));
    om_dim divisor = om_dim_max(b->dims, om_dim_affine(b->dims, axis->size, 1, -axis->scaled_by),
                                om_dim_int(b->dims, 1));
    if (axis->scaled)
        position = emit(b, "Div", position, number(b, divisor, 0, b->working));
    return emit(b, "Mul", position, constant(b, b->working, b->origin_dims, steps));
}

static om_value *build_ramp(builder *b) {
    const om_table *table = b->table;
    double *base = room(b);
    for (size_t i = 0; i < b->origins.count; i++)
        base[i] = table->start ? 0 : table->numbers[b->origins.items[i]];
    om_value *terms[OM_MAX_TABLE_RANK + 3];
    int count = 0;
    for (int k = 0; k < table->shaped_count; k++)
        terms[count++] = build_steps(b, table->shaped[k], base);
    if (table->counts_rows) {
        double *steps = room(b);
        size_t width = table->rank > 1 ? (size_t)table->axes[table->rank - 1].count : 1;
        for (size_t i = 0; i < b->origins.count; i++)
            steps[i] = b->origins.items[i] % width == (size_t)table->row_column;
        om_value *rows = multiples(b, 0, steps);
        terms[count++] = table->row_step
                             ? emit(b, "Mul", rows, number(b, table->row_step, 0, b->working))
                             : rows;
    }
    if (table->start)
        terms[count++] = number(b, table->start, 0, b->working);
    bool shifted = false;
    for (size_t i = 0; i < b->origins.count; i++)
        shifted |= base[i] != 0;
    // A step that is a size brings none of the other axes along.
    for (int k = 0; k < table->shaped_count; k++)
        shifted |= table->axes[table->shaped[k]].step != NULL;
    om_value *sum =
        shifted || !count ? constant(b, b->working, b->origin_dims, base) : terms[--count];
    while (count)
        sum = emit(b, "Add", sum, terms[--count]);
    return cast(b, sum, table->elem);
}

static om_value *gather(builder *b, om_value *data, om_value *indices, int axis) {
    om_value *result = emit(b, "Gather", data, indices);
    if (result)
        om_node_set_attr(result->producer, "axis", OM_ATTR_INT)->i = axis;
    return result;
}

static om_value *clamp(builder *b, om_value *value, int64_t lowest, int64_t highest) {
    om_value *raised = om_make_extreme(b->maker, value, om_make_ints(b->maker, &lowest, 1), true);
    return om_make_extreme(b->maker, raised, om_make_ints(b->maker, &highest, 1), false);
}

// Looks `indices` up among the differences from `lowest` on, or else among the two tails' slopes.
static om_value *look_up(builder *b, om_value *indices, bool slopes) {
    const om_table *table = b->table;
    int row = table->shaped[0];
    size_t inner = (size_t)table->axes[row + 1].stride;
    size_t length = slopes ? 2 : (size_t)(table->highest - table->lowest + 1);
    double *entries = OM_ARRAY(b->ctx, double, b->origins.count *length);
    for (size_t i = 0; i < b->origins.count * length; i++) {
        size_t corner = b->origins.items[i / (inner * length) * inner + i % inner],
               step = i / inner % length;
        int64_t at = !slopes ? table->lowest + (int64_t)step
                     : step  ? table->highest
                             : table->lowest - 1;
        entries[i] = om_table_diagonal(table, corner, at);
        if (slopes)
            entries[i] = om_table_diagonal(table, corner, at + 1) - entries[i];
    }
    int64_t dims[OM_MAX_TABLE_RANK];
    for (int i = 0; i + 1 < table->rank; i++)
        dims[i] = i == row ? (int64_t)length : b->origin_dims[i + (i > row)];
    om_elem elem = table->sloped ? b->working : table->elem;
    om_value *data = om_emit_tensor(
        b->maker->site, om_tensor_of_reals(b->ctx, elem, table->rank - 1, dims, entries));
    return gather(b, data, indices, row);
}

static om_value *build_diagonal(builder *b) {
    const om_table *table = b->table;
    const om_table_axis *rows = &table->axes[table->shaped[0]], *columns = rows + 1;
    om_dim shift = om_dim_int(b->dims, -table->lowest);
    if (table->from_corner)
        shift = om_dim_affine(b->dims, om_dim_sub(b->dims, rows->size, columns->size), 1,
                              columns->count - rows->count - table->lowest);
    om_value *column = positions(b, columns->size, 0);
    column = emit(b, "Add", column, om_make_size(b->maker, shift));
    om_value *wanted = emit(b, "Sub", column, positions(b, rows->size, 1));
    om_value *within = clamp(b, wanted, 0, table->highest - table->lowest);
    om_value *level = look_up(b, within, false);
    if (!table->sloped)
        return level;
    om_value *beyond = emit(b, "Sub", wanted, within),
             *slope = look_up(b, clamp(b, beyond, 0, 1), true);
    om_dim sizes[OM_MAX_TABLE_RANK];
    int rank = table->rank - table->shaped[0];
    for (int i = 0; i < rank; i++)
        sizes[i] = om_dim_int(b->dims, i >= 2);
    beyond =
        cast(b, rank > 2 ? om_make_reshape(b->maker, beyond, sizes, rank) : beyond, b->working);
    return cast(b, emit(b, "Add", level, emit(b, "Mul", beyond, slope)), table->elem);
}

void om_collect_frequencies(om_size_maker *maker, const om_table *table) {
    enum { MOST = 2048 };
    for (size_t i = 0; table->form == OM_TABLE_WAVE && i < table->count; i++)
        if (!om_table_position(table, i, table->shaped[0]) && table->numbers[i] == 0 &&
            maker->frequencies.count < MOST)
            OM_PUSH(maker->t->ctx, maker->frequencies, om_table_frequency(table, i));
}

// A short cosine shows its frequency only roughly, and its sine shows it well.
static double frequency_at(builder *b, size_t first) {
    double own = om_table_frequency(b->table, first), best = own;
    double error = om_table_wave_error(b->table, first, own) + 1.2e-7, distance = INFINITY;
    for (size_t i = 0; b->table->numbers[first] == 1 && i < b->maker->frequencies.count; i++) {
        double other = fabs(b->maker->frequencies.items[i]);
        if (fabs(other - own) < fmin(distance, 1e-3) &&
            om_table_wave_error(b->table, first, other) <= error) {
            distance = fabs(other - own);
            best = other;
        }
    }
    return best;
}

static om_value *build_wave(builder *b) {
    double *frequencies = room(b), *starts = room(b);
    size_t cosines = 0;
    for (size_t i = 0; i < b->origins.count; i++) {
        frequencies[i] = frequency_at(b, b->origins.items[i]);
        starts[i] = b->table->numbers[b->origins.items[i]];
        cosines += starts[i] == 1;
    }
    om_site site = b->maker->site;
    om_value *angle = multiples(b, b->table->shaped[0], frequencies);
    if (!angle)
        return NULL;
    om_value *wave = om_emit(site, cosines ? "Cos" : "Sin", b->working, OM_IN(angle));
    if (cosines && cosines < b->origins.count) {
        om_value *sine = om_emit(site, "Sin", b->working, OM_IN(angle));
        om_value *is_cosine = constant(b, OM_BOOL, b->origin_dims, starts);
        wave = om_emit(site, "Where", b->working, OM_IN(is_cosine, wave, sine));
    }
    return cast(b, wave, b->table->elem);
}

// Takes entries of the constant along each shaped axis: the first ones, or its first and last.
// Gather fails on a table that is too short, where Slice would let a single row be broadcast.
static om_value *build_picked(builder *b, om_value *whole) {
    const om_table *table = b->table;
    for (int k = 0; k < table->shaped_count; k++) {
        const om_table_axis *axis = &table->axes[table->shaped[k]];
        om_value *indices = positions(b, axis->size, 0);
        if (table->form == OM_TABLE_EDGE) {
            om_value *from_end = emit(b, "Sub", indices, om_make_size(b->maker, axis->size));
            indices = clamp(b, from_end, -2, -1);
        }
        whole = gather(b, whole, indices, table->shaped[k]);
    }
    return whole;
}

// The constant with one slice of each axis that repeats, and an axis for each factor.
static om_value *build_kept(builder *b, om_value *original) {
    const om_table *table = b->table;
    int64_t dims[OM_MAX_TABLE_RANK];
    om_dim sizes[OM_MAX_TABLE_RANK];
    for (int i = 0; i < table->rank; i++)
        sizes[i] = om_dim_int(b->dims, dims[i] = table->axes[i].count);
    if (table->numbers && (int64_t)table->count < om_tensor_count(om_value_tensor(original)))
        return constant(b, table->elem, dims, table->numbers);
    return table->rank == original->shape->rank
               ? original
               : om_make_reshape(b->maker, original, sizes, table->rank);
}

static om_value *build_form(builder *b, om_value *original) {
    const om_table *table = b->table;
    if (table->form == OM_TABLE_REPEAT || table->form >= OM_TABLE_EDGE)
        return build_picked(b, build_kept(b, original));
    for (int i = 0; i < table->rank; i++)
        b->origin_dims[i] = table->axes[i].count;
    for (int k = 0; k < table->shaped_count; k++)
        b->origin_dims[table->shaped[k]] = 1;
    for (size_t i = 0; i < table->count; i++)
        if (om_table_origin(table, i) == i)
            OM_PUSH(b->ctx, b->origins, i);
    return table->form == OM_TABLE_RAMP   ? build_ramp(b)
           : table->form == OM_TABLE_WAVE ? build_wave(b)
                                          : build_diagonal(b);
}

static om_value *build_parts(om_size_maker *maker, const om_table *table) {
    om_value **parts = OM_ARRAY(maker->t->ctx, om_value *, (size_t)table->part_count);
    for (int i = 0; i < table->part_count; i++) {
        om_value *own = om_emit_tensor(maker->site, table->parts[i].tensor);
        own->shape = om_shape_of_tensor(maker->t->dims, table->parts[i].tensor);
        OM_PUSH(maker->t->ctx, maker->spare, own);
        parts[i] = om_build_table(maker, own, &table->parts[i].change);
        if (!parts[i])
            return NULL;
    }
    om_value *joined =
        om_emit(maker->site, "Concat", table->elem, parts, (size_t)table->part_count);
    om_node_set_attr(joined->producer, "axis", OM_ATTR_INT)->i = table->part_axis;
    return joined;
}

om_value *om_build_table(om_size_maker *maker, om_value *original, const om_change *change) {
    const om_table *table = change->table;
    if (table->form == OM_TABLE_PARTS)
        return build_parts(maker, table);
    bool merged = table->rank != change->shape->rank, expands = false;
    om_dim sizes[OM_MAX_TABLE_RANK];
    for (int i = 0; i < table->rank; i++) {
        const om_table_axis *axis = &table->axes[i];
        bool repeats =
            axis->count == 1 && !om_dim_fixed(axis->size) && !(table->counts_rows && i == 0);
        sizes[i] = repeats ? axis->size : om_dim_int(maker->t->dims, 1);
        expands |= repeats && (merged || !change->loose);
    }
    uint64_t key = om_key(om_key(KEY_TABLE, (uintptr_t)table), (uintptr_t)change->shape + expands);
    om_value *made = om_made(maker, key);
    if (made)
        return made;
    // Runtimes lack Cos for double.
    om_elem working = om_type_kind(table->elem) != OM_KIND_FLOATING              ? OM_INT64
                      : table->elem == OM_DOUBLE && table->form != OM_TABLE_WAVE ? OM_DOUBLE
                                                                                 : OM_FLOAT;
    builder b = {maker, maker->t->ctx, maker->t->dims, table, .working = working};
    made = build_form(&b, original);
    if (expands)
        made = emit(&b, "Expand", made, om_make_list(maker, sizes, table->rank, NULL));
    if (merged)
        made = om_make_reshape(maker, made, change->shape->dims, change->shape->rank);
    return om_keep_made(maker, key, made);
}
