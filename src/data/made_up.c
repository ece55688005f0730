#include "data/made_up.h"

#include "data/random.h"

#include <ctype.h>
#include <math.h>

#define MOST_ELEMENTS 0x1p27

typedef enum role { PLAIN, MASK, LENGTH, POSITIONS, SELECTOR, FACTOR, SAMPLE_RATE } role;

// What exporters' input names say about the values. The first match counts.
static const struct {
    const char *word;
    role role;
} ROLES[] = {
    {"mask", MASK},
    {"scale", FACTOR},
    {"speed", FACTOR},
    {"temperature", FACTOR},
    {"length", LENGTH},
    {"_len", LENGTH},
    {"position", POSITIONS},
    {"token_type", SELECTOR},
    {"segment", SELECTOR},
    {"speaker", SELECTOR},
    {"use_cache", SELECTOR},
    {"sample_rate", SAMPLE_RATE},
    {"sampling_rate", SAMPLE_RATE},
};

// One set of inputs being made.
typedef struct batch {
    om_input_maker *maker;
    om_ctx *ctx;
    om_recipe recipe;
    om_filling filling;
    om_random random;
    double elements;
} batch;

static bool mentions(om_str name, const char *word) {
    return om_str_find(name, word) != SIZE_MAX;
}

static om_free_dim *free_dim(om_input_maker *maker, om_str name, bool leading) {
    void **slot = om_map_slot(maker->ctx, &maker->by_name, name);
    if (!*slot) {
        om_free_dim *dim = OM_NEW(maker->ctx, om_free_dim);
        *dim = (om_free_dim){name, mentions(name, "channel") ? 3 : -1, leading};
        *slot = dim;
        OM_PUSH(maker->ctx, maker->dims, dim);
    }
    return *slot;
}

static double free_size(const batch *self, om_str name, bool leading) {
    const om_free_dim *dim = free_dim(self->maker, name, leading);
    if (dim->pinned >= 0)
        return (double)dim->pinned;
    if (self->recipe.no_past && mentions(name, "past"))
        return 0;
    int64_t size = dim->leading ? self->recipe.leading : self->recipe.inner;
    om_free_dims dims = self->maker->dims;
    for (size_t i = 0; !dim->leading && i < 8 && dims.items[i] != dim; i++)
        size += dims.items[i]->leading ? 0 : self->recipe.step;
    return (double)size;
}

static double operand_size(const batch *self, om_str word, bool leading) {
    while (om_str_starts(word, " "))
        word = om_str_slice(word, 1, SIZE_MAX);
    while (om_str_ends(word, " "))
        word.len--;
    double number = 0;
    for (size_t i = 0; i < word.len; i++) {
        if (!isdigit((unsigned char)word.ptr[i]))
            return free_size(self, word, leading);
        number = number * 10 + (word.ptr[i] - '0');
    }
    return number;
}

// Exporters name derived dimensions by sums of products, such as "2*s0 + 1".
static double named_size(const batch *self, om_str name, bool leading) {
    bool is_formula = mentions(name, "+") || mentions(name, "*") || mentions(name, " - ");
    if (!is_formula || mentions(name, "(") || mentions(name, "/") ||
        om_map_get(&self->maker->by_name, name))
        return free_size(self, name, leading);
    double sum = 0, product = 1;
    for (size_t from = 0, at = 0; at <= name.len; at++) {
        int sign = at < name.len ? name.ptr[at] : '+';
        if (sign != '+' && sign != '-' && sign != '*')
            continue;
        product *= operand_size(self, om_str_slice(name, from, at), leading);
        from = at + 1;
        if (sign != '*') {
            sum += product;
            product = sign == '-' ? -1 : 1;
        }
    }
    return fmax(sum, 0);
}

static double axis_size(const batch *self, const om_port *port, int32_t axis) {
    om_decl_dim dim = port->rank >= 0 ? port->dims[axis] : (om_decl_dim){0};
    if (dim.has_size)
        return (double)dim.size;
    if (!dim.name.len)
        dim.name = om_str_of(om_format(self->maker->ctx, "axis %d", axis));
    return named_size(self, dim.name, axis == 0);
}

static role role_of(om_str name) {
    for (size_t i = 0; i < OM_COUNT(ROLES); i++)
        if (mentions(name, ROLES[i].word))
            return ROLES[i].role;
    return om_str_is(name, "sid") ? SELECTOR : om_str_is(name, "sr") ? SAMPLE_RATE : PLAIN;
}

static double first_inner_size(const batch *self) {
    om_free_dims dims = self->maker->dims;
    for (size_t i = 0; i < dims.count; i++)
        if (!dims.items[i]->leading)
            return free_size(self, dims.items[i]->name, false);
    return 1;
}

static om_range range_of(const batch *self, role meaning, const om_datum *tensor) {
    bool floating = om_type_kind(tensor->elem) == OM_KIND_FLOATING;
    if (floating && (meaning == FACTOR || meaning == MASK))
        return (om_range){1, 1};
    // A lone number is more often a factor or a count than data.
    if (floating)
        return self->filling == OM_FILL_POSITIVE || tensor->count == 1 ? (om_range){0.5, 1}
                                                                       : (om_range){-1, 1};
    if (meaning == SAMPLE_RATE)
        return (om_range){16000, 16000};
    if (meaning == SELECTOR || self->filling == OM_FILL_ZEROS)
        return (om_range){0, 0};
    if (meaning == MASK || self->filling == OM_FILL_POSITIVE)
        return (om_range){1, 1};
    if (meaning == LENGTH)
        return (om_range){first_inner_size(self), first_inner_size(self)};
    return (om_range){tensor->count == 1 ? 1 : 0, 2};
}

static const om_datum *make_tensor(batch *self, const om_port *port, om_elem elem) {
    int32_t rank = port->rank >= 0 ? port->rank : self->recipe.rank;
    int64_t dims[OM_DATUM_MAX_RANK];
    double room = 1;
    if (rank > OM_DATUM_MAX_RANK || !elem || elem >= OM_ELEM_COUNT)
        return NULL;
    for (int32_t axis = 0; axis < rank; axis++) {
        double size = axis_size(self, port, axis);
        room *= fmax(size, 1);
        if (room + self->elements > MOST_ELEMENTS)
            return NULL;
        dims[axis] = (int64_t)size;
    }
    self->elements += room;
    om_datum *tensor = om_datum_tensor(self->ctx, elem, (size_t)rank, dims);
    role meaning = role_of(port->name);
    if (meaning == POSITIONS && om_type_kind(elem) == OM_KIND_INTEGER &&
        self->filling == OM_FILL_MIXED)
        om_fill_positions(self->ctx, tensor);
    else
        om_random_fill(self->ctx, &self->random, tensor, range_of(self, meaning, tensor));
    return tensor;
}

static const om_datum *make_map(batch *self, om_elem key, om_elem value) {
    om_datum *map = om_datum_container(self->ctx, OM_DATUM_MAP, 2);
    for (size_t i = 0; i < map->count; i++) {
        om_datum *vector = om_datum_tensor(self->ctx, i ? value : key, 1, &(int64_t){1});
        om_random_fill(self->ctx, &self->random, vector, (om_range){1, 1});
        map->items[i] = vector;
    }
    return map;
}

static const om_datum *make(batch *self, const om_port *port, om_type type) {
    unsigned wrapper = om_type_wrapper(type);
    if (wrapper == OM_WRAP_NONE)
        return make_tensor(self, port, om_type_elem(type));
    if (wrapper == OM_WRAP_OPTIONAL)
        return make(self, port, om_type_unwrap(type));
    if (wrapper >= OM_WRAP_MAP)
        return make_map(self, (om_elem)(wrapper - OM_WRAP_MAP), om_type_elem(type));
    if (wrapper != OM_WRAP_SEQUENCE)
        return NULL;
    om_datum *sequence =
        om_datum_container(self->ctx, OM_DATUM_SEQUENCE, (size_t)self->recipe.leading + 1);
    for (size_t i = 0; i < sequence->count; i++) {
        sequence->items[i] = make(self, port, om_type_unwrap(type));
        if (!sequence->items[i])
            return NULL;
    }
    return sequence;
}

om_input_maker om_input_maker_new(om_ctx *ctx, om_ports inputs, const om_options *options) {
    om_input_maker maker = {.ctx = ctx, .ports = inputs};
    for (size_t i = 0; i < options->dims.count; i++) {
        const om_pinned_dim *pin = &options->dims.items[i];
        free_dim(&maker, om_str_of(pin->name), false)->pinned = pin->size;
    }
    // Measuring every axis once lists the dimensions.
    batch measure = {.maker = &maker};
    for (size_t i = 0; i < inputs.count; i++)
        for (int32_t axis = 0; !inputs.items[i].has_default && axis < inputs.items[i].rank; axis++)
            axis_size(&measure, &inputs.items[i], axis);
    return maker;
}

bool om_make_inputs(om_input_maker *maker, om_ctx *ctx, om_recipe recipe, om_filling filling,
                    om_named_data *inputs) {
    batch self = {maker, ctx, recipe, filling, .random = (om_random)recipe.inner};
    *inputs = (om_named_data){0};
    for (size_t i = 0; i < maker->ports.count; i++) {
        const om_port *port = &maker->ports.items[i];
        if (port->has_default)
            continue;
        om_named_datum input = {port->name, make(&self, port, port->type)};
        if (!input.datum)
            return false;
        OM_PUSH(ctx, *inputs, input);
    }
    return true;
}
