// Constants that tracing folded at the example's sizes, and the formulas behind them.
#ifndef OM_REPAIR_FROZEN_TABLE_H
#define OM_REPAIR_FROZEN_TABLE_H

#include "ops/build.h"
#include "repair/frozen/thaw.h"

// How a table depends on the varying axes along which it does not just repeat.
typedef enum om_table_form {
    OM_TABLE_REPEAT,   // there are none
    OM_TABLE_RAMP,     // by a step along each: positions, grids
    OM_TABLE_DIAGONAL, // by column - row alone: triangles, bands, identities, distances
    OM_TABLE_WAVE,     // each column is the sine or cosine of a multiple of the position
    OM_TABLE_PARTS,    // it joins tables of the forms above, as the anchors of a pyramid do
    OM_TABLE_EDGE,     // only the last entry along each differs, as in the mask of shifted windows
    OM_TABLE_CUT,      // in no way that we know: smaller sizes take its start
} om_table_form;

// An axis of the table, or one factor of an axis that was merged from several.
typedef struct om_table_axis {
    om_dim size;
    int64_t count;  // in `numbers`: 1 where it repeats
    int64_t stride; // likewise
    // For a ramp: its step is divided by `size` less this, and it ends rather than starts at its
    // base.
    int scaled_by;
    bool scaled, from_end;
    om_dim step; // of a ramp, where that is a size
} om_table_axis;

enum { OM_MAX_TABLE_RANK = 12 };

typedef struct om_table_part {
    om_tensor *tensor;
    om_change change;
} om_table_part;

struct om_table {
    om_table_form form;
    om_elem elem;
    om_table_axis axes[OM_MAX_TABLE_RANK];
    int rank;
    int shaped[OM_MAX_TABLE_RANK], shaped_count; // the axes that `form` is about
    const double *numbers;                       // NULL if they could not be read
    size_t count;
    const char *doubt;
    om_dim start; // of a ramp, where that is a size
    // For a diagonal: the differences that it tells apart; beyond them it is level, or goes on.
    int64_t lowest, highest;
    bool from_corner, sloped; // the differences count from the last row and column
    // It is arange(1), in that place of its last axis.
    bool counts_rows;
    int row_column;
    om_dim row_step; // NULL for 1
    const om_table_part *parts;
    int part_count, part_axis;
};

// table_fit.c
// NULL for trained weights. `earlier` may be NULL; only its row numbers are taken over.
const om_table *om_fit_table(om_thaw *t, const om_value *value, const om_shape *shape,
                             const om_table *earlier);
// Whether the finished fit is better taken for weights that fix a size on purpose.
bool om_table_is_trained(const om_thaw *t, const om_value *value, const om_table *table);
// The position along `axis` of the element at `index`.
static inline int64_t om_table_position(const om_table *table, size_t index, int axis) {
    return (int64_t)index / table->axes[axis].stride % table->axes[axis].count;
}
// The element at position 0 of all the shaped axes.
size_t om_table_origin(const om_table *table, size_t index);
// The entry of a diagonal table at that difference, from the element at row and column 0.
double om_table_diagonal(const om_table *table, size_t corner, int64_t difference);
// The frequency of the wave that starts at element `first`; NaN if it is none.
double om_table_frequency(const om_table *table, size_t first);
// How far that wave is from one of this frequency.
double om_table_wave_error(const om_table *table, size_t first, double frequency);

// sizes.c: nodes that work out sizes, each made once.
typedef struct om_size_maker {
    om_thaw *t;
    om_site site;
    om_map made, sources;
    om_values spare;            // values that may have no use left
    OM_VEC(double) frequencies; // of all the sines in the model's tables
} om_size_maker;
// Sizes may be read from this value from here on.
void om_add_source(om_size_maker *maker, om_value *value);
// What was made under this key, and is in scope; and to record it.
om_value *om_made(const om_size_maker *maker, uint64_t key);
om_value *om_keep_made(om_size_maker *maker, uint64_t key, om_value *value);
om_value *om_make_ints(om_size_maker *maker, const int64_t *ints, int count);
// An int64 list of one; NULL if the size depends on something that is not in scope.
om_value *om_make_size(om_size_maker *maker, om_dim size);
// An int64 list. It takes the entries that are NULL from `old`.
om_value *om_make_list(om_size_maker *maker, const om_dim *sizes, int count, om_value *old);
om_value *om_make_reshape(om_size_maker *maker, om_value *value, const om_dim *sizes, int count);
// The size in a tensor of that type and rank.
om_value *om_make_number(om_size_maker *maker, om_dim size, om_elem elem, int rank);
// The lesser or greater of two int64 tensors.
om_value *om_make_extreme(om_size_maker *maker, om_value *a, om_value *b, bool greater);

// table_build.c
om_value *om_build_table(om_size_maker *maker, om_value *constant, const om_change *change);
void om_collect_frequencies(om_size_maker *maker, const om_table *table);

#endif
