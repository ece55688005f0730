#include "data/made_up.h"

#include "data/random.h"
#include "data/size_laws.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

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
        *dim = (om_free_dim){name, mentions(name, "channel") ? 3 : -1, .leading = leading};
        *slot = dim;
        OM_PUSH(maker->ctx, maker->dims, dim);
    }
    return *slot;
}

static void follow_recipe(om_input_maker *maker, om_recipe recipe) {
    int64_t inner = recipe.inner;
    for (size_t i = 0; i < maker->dims.count; i++) {
        om_free_dim *dim = maker->dims.items[i];
        dim->size = dim->pinned >= 0                                ? dim->pinned
                    : recipe.no_past && mentions(dim->name, "past") ? 0
                    : dim->leading                                  ? recipe.leading
                                                                    : inner;
        inner += !dim->leading && i < 8 ? recipe.step : 0;
    }
}

// Where `lister` is set, a dimension that is new is added to it.
typedef struct reader {
    const om_input_maker *maker;
    om_input_maker *lister;
    int axis;
} reader;

static double free_size(reader self, om_str name) {
    const om_free_dim *dim = self.lister ? free_dim(self.lister, name, self.axis == 0)
                                         : om_map_get(&self.maker->by_name, name);
    return dim ? (double)dim->size : 1;
}

static double operand_size(reader self, om_str word) {
    while (om_str_starts(word, " "))
        word = om_str_slice(word, 1, SIZE_MAX);
    while (om_str_ends(word, " "))
        word.len--;
    double number = 0;
    for (size_t i = 0; i < word.len; i++) {
        if (!isdigit((unsigned char)word.ptr[i]))
            return free_size(self, word);
        number = number * 10 + (word.ptr[i] - '0');
    }
    return number;
}

// Exporters name derived dimensions by sums of products, such as "2*s0 + 1".
static double named_size(reader self, om_str name) {
    char unnamed[24];
    if (!name.len) {
        snprintf(unnamed, sizeof unnamed, "axis %d", self.axis);
        return free_size(
            self, om_str_of(self.lister ? om_format(self.lister->ctx, "%s", unnamed) : unnamed));
    }
    bool is_formula = mentions(name, "+") || mentions(name, "*") || mentions(name, " - ");
    if (!is_formula || mentions(name, "(") || mentions(name, "/") ||
        om_map_get(&self.maker->by_name, name))
        return free_size(self, name);
    double sum = 0, product = 1;
    for (size_t from = 0, at = 0; at <= name.len; at++) {
        int sign = at < name.len ? name.ptr[at] : '+';
        if (sign != '+' && sign != '-' && sign != '*')
            continue;
        product *= operand_size(self, om_str_slice(name, from, at));
        from = at + 1;
        if (sign != '*') {
            sum += product;
            product = sign == '-' ? -1 : 1;
        }
    }
    return fmax(sum, 0);
}

double om_made_up_size(const om_input_maker *maker, om_str name, int axis) {
    return named_size((reader){maker, NULL, axis}, name);
}

static double axis_size(const batch *self, const om_port *port, int32_t axis) {
    if (port->rank < 0)
        return (double)(axis ? self->recipe.inner : self->recipe.leading);
    om_decl_dim dim = port->dims[axis];
    return dim.has_size ? (double)dim.size : om_made_up_size(self->maker, dim.name, axis);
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
            return (double)dims.items[i]->size;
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
    for (size_t i = 0; i < inputs.count; i++) {
        const om_port *port = &inputs.items[i];
        for (int32_t axis = 0; !port->has_default && axis < port->rank; axis++)
            if (!port->dims[axis].has_size)
                named_size((reader){&maker, &maker, axis}, port->dims[axis].name);
    }
    return maker;
}

bool om_make_inputs(om_input_maker *maker, om_ctx *ctx, om_recipe recipe, om_filling filling,
                    om_named_data *inputs) {
    batch self = {maker, ctx, recipe, filling, .random = (om_random)recipe.inner};
    *inputs = (om_named_data){0};
    follow_recipe(maker, recipe);
    maker->lawful = maker->laws && om_obey_laws(maker);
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
