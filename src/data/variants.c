#include "data/variants.h"

#include "base/map.h"
#include "data/random.h"
#include "ir/number.h"

#include <math.h>

enum { MOST_GROUPS = 6, MOST_ELEMENTS = 1 << 24, FEW_ELEMENTS = 4 };

typedef enum style { ALIKE, KEPT, FRACTIONS, NEGATIVE, WIDER, LARGE, VAST } style;

static const char *const STYLE_NAMES[] = {
    [ALIKE] = "",
    [KEPT] = "",
    [FRACTIONS] = " with fractional values",
    [NEGATIVE] = " with negative values",
    [WIDER] = " with a wider range of values",
    [LARGE] = " with large values",
    [VAST] = " with very large values",
};

// A size n becomes factor * n + offset.
typedef struct resize {
    int64_t factor, offset;
} resize;

static const style STYLES[] = {ALIKE, FRACTIONS, NEGATIVE, WIDER, LARGE, VAST};
static const resize RESIZES[] = {{1, 1}, {1, 2}, {1, 3}, {1, -1}, {2, 0}, {2, 1}, {3, 2}, {0, 1}};

typedef struct plan {
    om_ctx *ctx;
    om_data_sets sets;
    om_random random;
    style style;
    bool floats_only; // integers stay in their range, since they may be indices
    resize resize;
    size_t group; // of the dimensions to resize; MOST_GROUPS for all of them
    OM_VEC(uint64_t) groups;
    bool too_large;
} plan;

static const om_datum *first_tensor(const om_datum *datum) {
    while (datum && datum->kind == OM_DATUM_SEQUENCE)
        datum = datum->count ? datum->items[0] : NULL;
    return datum && datum->kind == OM_DATUM_TENSOR ? datum : NULL;
}

// Axes that agree in every data set may have to agree, so they form a group that is resized as one.
// SIZE_MAX for a fixed axis.
static size_t group_of(plan *self, const om_port *port, size_t input, size_t axis) {
    if (port->rank >= 0 && (axis >= (size_t)port->rank || port->dims[axis].has_size))
        return SIZE_MAX;
    uint64_t sizes = 0;
    for (size_t i = 0; i < self->sets.count; i++) {
        const om_datum *tensor = first_tensor(self->sets.items[i].inputs[input]);
        sizes =
            om_hash_mix(sizes, tensor && axis < tensor->rank ? (uint64_t)tensor->dims[axis] : 0);
    }
    for (size_t i = 0; i < self->groups.count; i++)
        if (self->groups.items[i] == sizes)
            return i % MOST_GROUPS;
    OM_PUSH(self->ctx, self->groups, sizes);
    return (self->groups.count - 1) % MOST_GROUPS;
}

static om_range seen_range(const plan *self, size_t input, om_elem elem) {
    om_range range = {INFINITY, -INFINITY};
    for (size_t i = 0; i < self->sets.count; i++) {
        const om_datum *tensor = first_tensor(self->sets.items[i].inputs[input]);
        for (size_t k = 0; tensor && tensor->elem == elem && k < tensor->count; k++) {
            double number = om_datum_real(tensor, k);
            if (fabs(number) < 1e300)
                range = (om_range){fmin(range.low, number), fmax(range.high, number)};
        }
    }
    return range.low <= range.high ? range : (om_range){0, 1};
}

static om_range styled_range(const plan *self, om_range seen, const om_datum *tensor) {
    bool floating = om_type_kind(tensor->elem) == OM_KIND_FLOATING;
    double reach = fmax(1, fmax(fabs(seen.low), fabs(seen.high))), sign = seen.low < 0 ? -1 : 0;
    style wanted = !floating && self->floats_only ? ALIKE : self->style;
    // A few numbers may be sizes or trip counts, and float16 overflows soon.
    if (wanted >= LARGE && tensor->count <= FEW_ELEMENTS)
        wanted = WIDER;
    if (wanted == VAST && om_elem_about(tensor->elem)->bits <= 16)
        wanted = LARGE;
    switch (wanted) {
    case FRACTIONS:
        return floating ? (om_range){seen.low, seen.high + 1} : seen;
    case NEGATIVE:
        return (om_range){-reach, tensor->count == 1 ? -reach / 2 : reach};
    case WIDER:
        return (om_range){sign * 3 * reach, 3 * reach + 1};
    case LARGE:
        return (om_range){sign * 100 * reach, 100 * reach};
    case VAST:
        return (om_range){sign * fmax(reach, 0x1p26), fmax(reach, 0x1p26)};
    default:
        return seen;
    }
}

// Repeats the elements of the data, for values that only make sense as they are.
static void fill_from(om_ctx *ctx, om_datum *tensor, const om_datum *model) {
    size_t width = om_datum_width(tensor);
    char *bytes = om_alloc(ctx, tensor->count, width ? width : 1);
    for (size_t i = 0; i < tensor->count && model->count; i++)
        memcpy(bytes + i * width, model->bytes + i % model->count * width, width);
    tensor->bytes = bytes;
}

static const om_datum *vary(plan *self, const om_port *port, size_t input, const om_datum *datum) {
    if (datum->kind == OM_DATUM_SEQUENCE && datum->count) {
        om_datum *sequence = om_datum_container(self->ctx, OM_DATUM_SEQUENCE, datum->count);
        for (size_t i = 0; i < datum->count; i++)
            sequence->items[i] = vary(self, port, input, datum->items[i]);
        return sequence;
    }
    if (datum->kind != OM_DATUM_TENSOR)
        return datum;
    int64_t dims[OM_DATUM_MAX_RANK];
    double room = 1;
    for (size_t axis = 0; axis < datum->rank; axis++) {
        size_t group = group_of(self, port, input, axis);
        dims[axis] = datum->dims[axis];
        if (group != SIZE_MAX && (self->group == group || self->group == MOST_GROUPS))
            dims[axis] = dims[axis] * self->resize.factor + self->resize.offset;
        dims[axis] = dims[axis] < 1 ? datum->dims[axis] : dims[axis];
        room *= (double)(dims[axis] ? dims[axis] : 1);
    }
    self->too_large |= room > MOST_ELEMENTS;
    if (self->too_large)
        return datum;
    om_datum *tensor = om_datum_tensor(self->ctx, datum->elem, datum->rank, dims);
    om_kind kind = om_type_kind(datum->elem);
    if (!om_elem_is_number(datum->elem) || (self->style == KEPT && kind != OM_KIND_FLOATING))
        fill_from(self->ctx, tensor, datum);
    else
        om_random_fill(self->ctx, &self->random, tensor,
                       styled_range(self, seen_range(self, input, datum->elem), tensor));
    return tensor;
}

static size_t count_groups(plan *self, const om_interface *interface) {
    for (size_t i = 0; i < interface->inputs.count; i++) {
        const om_datum *tensor = first_tensor(self->sets.items[0].inputs[i]);
        for (size_t axis = 0; tensor && axis < tensor->rank; axis++)
            group_of(self, &interface->inputs.items[i], i, axis);
    }
    return self->groups.count < MOST_GROUPS ? self->groups.count : MOST_GROUPS;
}

// Other sizes first, for all groups and then for each; then other values, on a few draws each.
static bool choose(plan *self, size_t group_count, size_t number) {
    enum { DRAWS = 4 };
    size_t ways = group_count > 1 ? group_count + 1 : group_count;
    if (number < ways * OM_COUNT(RESIZES)) {
        self->resize = RESIZES[number / ways];
        self->group = number % ways ? number % ways - 1 : MOST_GROUPS;
        self->style = number / ways % 2 ? ALIKE : KEPT;
        return true;
    }
    number -= ways * OM_COUNT(RESIZES);
    if (number >= DRAWS * OM_COUNT(STYLES))
        return false;
    self->style = STYLES[number / DRAWS];
    self->floats_only = number % 2;
    return true;
}

bool om_make_variant(om_ctx *ctx, om_data_sets sets, const om_interface *interface, size_t number,
                     om_variant *variant) {
    plan self = {ctx, sets, .random = number, .resize = {1, 0}};
    if (!sets.count || !choose(&self, count_groups(&self, interface), number))
        return false;
    om_data_set base = sets.items[number / 2 % sets.count];
    *variant = (om_variant){.values = STYLE_NAMES[self.style]};
    for (size_t i = 0; i < interface->inputs.count; i++) {
        const om_port *port = &interface->inputs.items[i];
        if (base.inputs[i])
            OM_PUSH(ctx, variant->inputs,
                    ((om_named_datum){port->name, vary(&self, port, i, base.inputs[i])}));
    }
    if (self.too_large)
        variant->inputs.count = 0;
    return true;
}
