// Finding the formula of a folded constant.
#include "repair/frozen/table.h"

#include "exporters/exporter.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_ELEMENTS = 1 << 24 };

static bool is_floating(const om_table *table) {
    return om_type_kind(table->elem) == OM_KIND_FLOATING;
}

static double precision_of(const om_table *table) {
    return !is_floating(table) ? 0 : om_elem_about(table->elem)->bits > 16 ? 2e-6 : 2e-3;
}

static bool close_to(const om_table *table, double a, double b, double scale) {
    return a == b || fabs(a - b) <= precision_of(table) * scale;
}

static void set_strides(om_table *table) {
    table->count = 1;
    for (int i = table->rank; i-- > 0;) {
        table->axes[i].stride = (int64_t)table->count;
        table->count *= (size_t)table->axes[i].count;
    }
}

// Keeps one slice of an axis along which all are the same.
static bool drop_repeats(om_ctx *ctx, om_table *table, int axis) {
    size_t stride = (size_t)table->axes[axis].stride,
           block = stride * (size_t)table->axes[axis].count;
    const double *all = table->numbers;
    for (size_t i = 0; i < table->count; i++)
        if (i % block >= stride && all[i] != all[i - stride])
            return false;
    table->axes[axis].count = 1;
    set_strides(table);
    double *kept = OM_ARRAY(ctx, double, table->count);
    for (size_t i = 0; i < table->count; i++)
        kept[i] = all[i / stride * block + i % stride];
    table->numbers = kept;
    return true;
}

size_t om_table_origin(const om_table *table, size_t index) {
    for (int k = 0; k < table->shaped_count; k++)
        index -= (size_t)(om_table_position(table, index, table->shaped[k]) *
                          table->axes[table->shaped[k]].stride);
    return index;
}

static double span_along(const om_table *table, size_t origin, const om_table_axis *axis) {
    return table->numbers[origin + (size_t)((axis->count - 1) * axis->stride)] -
           table->numbers[origin];
}

static bool is_round(double number) {
    return fabs(2 * number - round(2 * number)) < 1e-4;
}

// linspace(-1, 1, n) and arange(n) / n keep their ends, and arange(n).flip(0) its last entry.
static void read_ramp_ends(om_thaw *t, om_table *table, om_table_axis *axis) {
    double span = 0, first = 0, steps = (double)(axis->count - 1);
    for (size_t i = 0; i < table->count; i++) {
        if (om_table_origin(table, i) == i && fabs(span_along(table, i, axis)) > fabs(span)) {
            span = span_along(table, i, axis);
            first = table->numbers[i];
        }
    }
    double step = span / steps, whole = fabs(span + step);
    for (int less = 1; less >= 0 && is_floating(table) && !axis->scaled; less--) {
        double range = less ? fabs(span) : whole;
        axis->scaled = (fabs(range - 1) < 1e-3 || fabs(range - 2) < 1e-3) && fabs(step) != 1;
        axis->scaled_by = less;
    }
    axis->from_end = !axis->scaled && first != 0 &&
                     (first + span == 0 || (step < 0 && first + span + step == 0));
    if (axis->scaled)
        table->doubt = "is taken to span the same range at every size";
    else if (!is_round(step) || (axis->count == 2 && is_floating(table)))
        table->doubt = "is taken to keep its step at every size";
    for (size_t i = 0;
         table->count == (size_t)axis->count && step == 1 && first > 1 && i < t->walk.sizes.count;
         i++) {
        if (om_cost_as(t, t->walk.sizes.items[i], first, 0) == 0 && !table->start) {
            table->start = t->walk.sizes.items[i];
            table->doubt =
                om_format(t->ctx, "is taken to start at %s", om_dim_text(t->ctx, table->start));
        }
    }
}

// arange(h * w).view(h, w) and arange(b) * n step by a size.
static void read_ramp_step(om_thaw *t, om_table *table, int index) {
    om_table_axis *axis = &table->axes[table->shaped[index]];
    double span = span_along(table, 0, axis), step = span / (double)(axis->count - 1);
    for (size_t i = 0; i < table->count; i++)
        if (axis->scaled || axis->from_end ||
            (om_table_origin(table, i) == i && span_along(table, i, axis) != span))
            return;
    om_dim inner = om_dim_int(t->dims, 1);
    for (int k = index + 1; k < table->shaped_count; k++)
        inner = om_dim_mul(t->dims, inner, table->axes[table->shaped[k]].size);
    if (om_cost_as(t, inner, step, 0) == 0)
        axis->step = inner;
    for (size_t i = 0; !axis->step && !is_floating(table) && step > 2 && i < t->walk.sizes.count;
         i++) {
        om_dim size = t->walk.sizes.items[i];
        if (om_cost_as(t, size, step, 0) != 0 || size == axis->size)
            continue;
        axis->step = size;
        table->doubt = om_format(t->ctx, "is taken to step by %s", om_dim_text(t->ctx, size));
    }
}

static bool fit_ramp(om_thaw *t, om_table *table) {
    bool all_round = true, short_axis = false;
    for (size_t i = 0; i < table->count; i++) {
        size_t origin = om_table_origin(table, i);
        double expected = table->numbers[origin], scale = fabs(expected);
        for (int k = 0; k < table->shaped_count; k++) {
            const om_table_axis *axis = &table->axes[table->shaped[k]];
            double span = span_along(table, origin, axis);
            expected += span * (double)om_table_position(table, i, table->shaped[k]) /
                        (double)(axis->count - 1);
            scale += fabs(span);
            short_axis |= axis->count == 2;
        }
        if (!(scale < 1e15) || !close_to(table, table->numbers[i], expected, scale))
            return false;
        all_round &= is_round(expected);
    }
    // Any two numbers lie on a line.
    if (table->elem == OM_BOOL || (short_axis && !all_round))
        return false;
    for (int k = 0; k < table->shaped_count; k++) {
        read_ramp_ends(t, table, &table->axes[table->shaped[k]]);
        read_ramp_step(t, table, k);
    }
    return true;
}

double om_table_diagonal(const om_table *table, size_t corner, int64_t difference) {
    const om_table_axis *axis = &table->axes[table->shaped[difference >= 0]];
    return table
        ->numbers[corner + (size_t)((difference < 0 ? -difference : difference) * axis->stride)];
}

// Whether, in every plane, the step from `at` towards `side` is nothing or, if `sloped`, the next.
static bool goes_on(const om_table *table, int64_t at, int side, bool sloped) {
    for (size_t i = 0; i < table->count; i++) {
        if (om_table_position(table, i, table->shaped[0]) ||
            om_table_position(table, i, table->shaped[1])) {
            i += (size_t)(table->axes[table->shaped[0]].stride *
                              table->axes[table->shaped[0]].count -
                          table->axes[table->shaped[1]].stride - 1);
            continue;
        }
        double own = om_table_diagonal(table, i, at), next = om_table_diagonal(table, i, at + side);
        double expected =
            sloped ? 2 * next - om_table_diagonal(table, i, at + 2 * (int64_t)side) : next;
        if (own != expected && !(sloped && close_to(table, own, expected, 4 * fabs(next))))
            return false;
    }
    return true;
}

static bool fit_diagonal(om_table *table) {
    if (table->shaped_count != 2 || table->shaped[1] != table->shaped[0] + 1)
        return false;
    const om_table_axis *rows = &table->axes[table->shaped[0]], *columns = rows + 1;
    size_t step = (size_t)(rows->stride + columns->stride);
    double second = table->numbers[0];
    bool two_values = true;
    for (size_t i = 0; i < table->count; i++) {
        double number = table->numbers[i];
        if (om_table_position(table, i, table->shaped[0]) &&
            om_table_position(table, i, table->shaped[1]) &&
            !close_to(table, number, table->numbers[i - step], fabs(number)))
            return false;
        second = second == table->numbers[0] ? number : second;
        two_values &= number == table->numbers[0] || number == second;
    }
    int64_t first = 1 - rows->count, last = columns->count - 1, low = first, high = last;
    while (low < high && goes_on(table, low, 1, false))
        low++;
    while (high > low && goes_on(table, high, -1, false))
        high--;
    table->sloped = !two_values && (low == first || high == last);
    if (table->sloped) {
        for (low = first; low + 2 <= last && low < 0 && goes_on(table, low, 1, true);)
            low++;
        for (high = last; high - 2 >= first && high > 0 && goes_on(table, high, -1, true);)
            high--;
        if (low == first || high == last || !is_floating(table))
            return false;
    }
    table->lowest = low;
    table->highest = high;
    // With a cache of past keys, the last query sees the last key.
    int64_t shift = columns->count - rows->count;
    table->from_corner = shift && llabs(low + high - 2 * shift) < llabs(low + high);
    if (!two_values && !table->sloped)
        table->doubt = "is taken to stay level beyond the distances that it has";
    return true;
}

double om_table_wave_error(const om_table *table, size_t first, double frequency) {
    const om_table_axis *axis = &table->axes[table->shaped[0]];
    double error = 0;
    for (int64_t i = 0; i < axis->count; i++) {
        double angle = frequency * (double)i,
               expected = table->numbers[first] == 0 ? sin(angle) : cos(angle);
        error = fmax(error, fabs(table->numbers[first + (size_t)(i * axis->stride)] - expected) /
                                (1 + fabs(angle)));
    }
    return error;
}

double om_table_frequency(const om_table *table, size_t first) {
    const om_table_axis *axis = &table->axes[table->shaped[0]];
    const double *wave = table->numbers + first;
    if ((wave[0] != 0 && wave[0] != 1) || !(fabs(wave[axis->stride]) <= 1))
        return NAN;
    double frequency = wave[0] == 0 ? asin(wave[axis->stride]) : acos(wave[axis->stride]);
    // A slow cosine hardly leaves 1 in one step, so measure it over as many as stay on one slope.
    for (int64_t i = 2; wave[0] == 1 && i < axis->count && frequency * (double)i < 2; i++)
        frequency = acos(fmin(wave[i * axis->stride], 1)) / (double)i;
    return om_table_wave_error(table, first, frequency) <= precision_of(table) ? frequency : NAN;
}

static bool fit_wave(const om_table *table) {
    if (table->shaped_count != 1 || !is_floating(table) || table->axes[table->shaped[0]].count < 3)
        return false;
    for (size_t i = 0; i < table->count; i++)
        if (!om_table_position(table, i, table->shaped[0]) && isnan(om_table_frequency(table, i)))
            return false;
    return true;
}

static bool fit_edge(om_table *table) {
    bool evident = false;
    for (int k = 0; k < table->shaped_count; k++) {
        const om_table_axis *axis = &table->axes[table->shaped[k]];
        evident |= axis->count > 2 || table->shaped_count == 2;
        for (size_t i = 0; i < table->count; i++) {
            int64_t position = om_table_position(table, i, table->shaped[k]);
            if (position && position < axis->count - 1 &&
                table->numbers[i] != table->numbers[i - (size_t)axis->stride])
                return false;
            if (!is_round(table->numbers[i]) && !isinf(table->numbers[i]))
                return false;
        }
    }
    table->doubt = "is taken to differ only in its last entries at every size";
    return evident;
}

// With an axis for each factor of the shape's sizes, unless they are to stay `whole`.
static bool lay_out(om_thaw *t, om_table *table, const om_shape *shape, bool whole) {
    om_piece pieces[OM_MAX_PIECES];
    int count = whole ? shape->rank : om_pieces_of(t, shape->rank, shape->dims, pieces);
    for (int i = 0; whole && i < count; i++)
        pieces[i] = (om_piece){shape->dims[i], .traced = om_traced(t, shape->dims[i])};
    if (count < 0 || count > OM_MAX_TABLE_RANK)
        return false;
    table->rank = count;
    for (int i = 0; i < count; i++)
        table->axes[i] = (om_table_axis){pieces[i].size, (int64_t)pieces[i].traced, .stride = 0};
    set_strides(table);
    return true;
}

static bool fit(om_thaw *t, om_table *table, const om_tensor *tensor) {
    om_numbers numbers;
    if (om_tensor_count(tensor) != (int64_t)table->count)
        return false;
    bool single = true;
    for (int i = 0; i < table->rank; i++)
        single &= om_dim_fixed(table->axes[i].size) || table->axes[i].count == 1;
    if ((!single || table->counts_rows) && om_tensor_read(t->ctx, tensor, MOST_ELEMENTS, &numbers))
        table->numbers = numbers.reals;
    for (int i = 0; i < table->rank; i++)
        if (!om_dim_fixed(table->axes[i].size) && table->axes[i].count > 1 &&
            !(table->numbers && drop_repeats(t->ctx, table, i)))
            table->shaped[table->shaped_count++] = i;
    if (table->counts_rows) {
        size_t width = table->rank > 1 ? (size_t)table->axes[table->rank - 1].count : 1;
        for (size_t i = (size_t)table->row_column; table->numbers && i < table->count; i += width)
            if (table->numbers[i] != 0)
                return false;
        table->form = OM_TABLE_RAMP;
        return table->numbers && fit_ramp(t, table);
    }
    table->form = !table->shaped_count  ? OM_TABLE_REPEAT
                  : !table->numbers     ? OM_TABLE_CUT
                  : fit_ramp(t, table)  ? OM_TABLE_RAMP
                  : fit_diagonal(table) ? OM_TABLE_DIAGONAL
                  : fit_wave(table)     ? OM_TABLE_WAVE
                  : fit_edge(table)     ? OM_TABLE_EDGE
                                        : OM_TABLE_CUT;
    // A list that follows no rule is a bias or a scale.
    return table->form != OM_TABLE_CUT ||
           table->count > (size_t)table->axes[table->shaped[0]].count || !is_floating(table);
}

static bool follows_rule(const om_table *table) {
    return table->rank >= 0 && table->form < OM_TABLE_EDGE;
}

// Its rank is -1 if nothing fits.
static om_table fit_layouts(om_thaw *t, om_table blank, const om_tensor *tensor,
                            const om_shape *shape) {
    om_table table = blank, whole = blank;
    if (!lay_out(t, &table, shape, false) || !fit(t, &table, tensor))
        table.rank = -1;
    bool tries_whole = !follows_rule(&table) && table.rank != shape->rank &&
                       lay_out(t, &whole, shape, true) && fit(t, &whole, tensor);
    return tries_whole && follows_rule(&whole) ? whole : table;
}

static om_tensor *cut_tensor(om_ctx *ctx, const om_tensor *tensor, const double *numbers, int axis,
                             size_t first, size_t count) {
    int64_t *dims = om_copy(ctx, tensor->dims, (size_t)tensor->rank, sizeof *dims);
    size_t inner = 1, length = (size_t)dims[axis];
    for (int i = axis + 1; i < tensor->rank; i++)
        inner *= (size_t)dims[i];
    size_t total = (size_t)om_tensor_count(tensor) / length * count, block = count * inner;
    double *kept = OM_ARRAY(ctx, double, total);
    for (size_t i = 0; i < total; i++)
        kept[i] = numbers[(i / block * length + first) * inner + i % block];
    dims[axis] = (int64_t)count;
    return om_tensor_of_reals(ctx, tensor->elem, tensor->rank, dims, kept);
}

static bool fit_parts(om_thaw *t, om_table *table, const om_tensor *tensor, const om_shape *shape,
                      int axis) {
    const om_dim *segments;
    int count = om_segments_of(t, shape->dims[axis], &segments);
    om_numbers numbers;
    if (!count || tensor->rank != shape->rank || om_tensor_count(tensor) < 1 ||
        om_traced(t, shape->dims[axis]) != (double)tensor->dims[axis] ||
        !om_tensor_read(t->ctx, tensor, MOST_ELEMENTS, &numbers))
        return false;
    om_table_part *parts = OM_ARRAY(t->ctx, om_table_part, (size_t)count);
    om_sizes sizes;
    om_copy_sizes(sizes, shape);
    size_t first = 0;
    for (int i = 0; i < count; i++) {
        size_t length = (size_t)om_traced(t, sizes[axis] = segments[i]);
        parts[i].tensor = cut_tensor(t->ctx, tensor, numbers.reals, axis, first, length);
        parts[i].change.shape = om_shape_tensor(t->dims, shape->rank, sizes, NULL);
        om_table own = fit_layouts(t, (om_table){.elem = tensor->elem}, parts[i].tensor,
                                   parts[i].change.shape);
        if (!follows_rule(&own))
            return false;
        parts[i].change.table = om_copy(t->ctx, &own, 1, sizeof own);
        table->doubt = own.doubt ? own.doubt : table->doubt;
        first += length;
    }
    table->form = OM_TABLE_PARTS;
    table->parts = parts;
    table->part_count = count;
    table->part_axis = axis;
    return true;
}

static om_table fit_any(om_thaw *t, om_table blank, const om_tensor *tensor,
                        const om_shape *shape) {
    om_table table = fit_layouts(t, blank, tensor, shape);
    for (int i = 0; !follows_rule(&table) && !blank.counts_rows && i < shape->rank; i++) {
        om_table joined = blank;
        if (fit_parts(t, &joined, tensor, shape, i))
            return joined;
    }
    return table;
}

const om_table *om_fit_table(om_thaw *t, const om_value *value, const om_shape *shape,
                             const om_table *earlier) {
    const om_tensor *tensor = om_value_tensor(value);
    om_table table = {.elem = tensor->elem};
    if (earlier) {
        table.counts_rows = earlier->counts_rows;
        table.row_column = earlier->row_column;
        table.row_step = earlier->row_step;
    }
    if (tensor->sparse || !lay_out(t, &table, shape, false))
        return NULL;
    uint64_t key = om_key(value->id, table.counts_rows ? (uint64_t)table.row_column + 1 : 0);
    for (int i = 0; i < table.rank; i++)
        key = om_key(om_key(key, table.axes[i].size->id), (uint64_t)table.axes[i].count);
    om_table *known = om_map_get_id(&t->tables, key);
    if (!known) {
        table = fit_any(t, table, tensor, shape);
        known = om_copy(t->ctx, &table, 1, sizeof table);
        *om_map_slot_id(t->ctx, &t->tables, key) = known;
    }
    return known->rank < 0 ? NULL : known;
}

// PyTorch's parameters and buffers keep their names, which hold a dot below the top module.
static bool looks_folded(const om_value *value, bool has_rule) {
    om_str name = value->name;
    if (value->producer || om_str_starts(name, "onnx::") || om_str_starts(name, "/"))
        return true;
    return (name.len && name.ptr[0] >= '0' && name.ptr[0] <= '9') ||
           (has_rule && om_str_find(name, ".") == SIZE_MAX);
}

bool om_table_is_trained(const om_thaw *t, const om_value *value, const om_table *table) {
    int first = 0;
    while (first < table->rank && om_dim_fixed(table->axes[first].size))
        first++;
    bool is_list = first + 1 >= table->rank || table->count == (size_t)table->axes[first].count;
    bool batch = first < table->rank && (om_axes_in(t, table->axes[first].size) & om_batch_axes(t));
    if ((table->form == OM_TABLE_REPEAT && !table->numbers) || table->form == OM_TABLE_PARTS)
        return false;
    // A scale or a bias, or a class's weight.
    bool is_column = first == 0 && table->rank > 1 &&
                     (batch || (table->form == OM_TABLE_REPEAT && looks_folded(value, false)));
    if (is_list && table->form != OM_TABLE_RAMP && !is_column && !(batch && table->rank > 1))
        return true;
    if (table->form >= OM_TABLE_EDGE)
        return !(t->run->exporter->manners & OM_DROP_INT) || !looks_folded(value, false) ||
               first + 1 == table->rank;
    return !looks_folded(value, true);
}
