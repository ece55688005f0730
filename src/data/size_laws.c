#include "data/size_laws.h"

#include "check/shapes/rule.h"
#include "repair/passes.h"

#include <math.h>

enum { MOST_LAWS = 256, FARTHEST = 4096, LARGEST_MULTIPLE = 128, MOST_EVALUATIONS = 400000 };

struct om_size_laws {
    om_model *model; // a repaired copy, which keeps the needs that are meant
    om_needs needs;
    bool frozen, stuck; // a size is frozen; beyond repair
};

// An attempt to obey the laws up to `law`.
typedef struct attempt {
    om_tuner tuner;
    const om_input_maker *maker;
    om_dims *dims;
    size_t law;
    int64_t evaluations;
} attempt;

static bool follows_inputs(om_ctx *ctx, om_dim size) {
    om_dim_sources sources = {0};
    return om_dim_find_sources(ctx, size, &sources);
}

// An input that is read by position, as a mask is, has as many entries as there are positions.
static om_need law_of_lookup(const om_node *node) {
    const om_value *data = node->inputs[0];
    const om_shape *indices = node->inputs[1]->shape;
    for (const om_node *from = data->producer;
         from && (from->op == OM_OP_Cast || from->op == OM_OP_Flatten || from->op == OM_OP_Reshape);
         from = data->producer)
        data = from->inputs[0];
    if (data->kind != OM_VALUE_INPUT || !data->shape || data->shape->rank != 2 || !indices ||
        indices->rank < 2)
        return (om_need){0};
    om_dim size = data->shape->dims[1],
           positions = om_size(indices, node->op == OM_OP_GatherND ? -2 : -1);
    return size && positions && size != positions && size->source && !om_dim_fixed(positions)
               ? (om_need){node, size, positions, OM_NEED_EQUAL}
               : (om_need){0};
}

om_size_laws *om_size_laws_of(om_ctx *ctx, const om_model *model, const om_options *options) {
    om_options *plain = om_copy(ctx, options, 1, sizeof *options);
    plain->strict = plain->half = false;
    om_run *run = om_run_passes(ctx, model->file, plain, (om_choices){0}, false);
    if (run->unordered)
        return NULL;
    om_size_laws *laws = OM_NEW(ctx, om_size_laws);
    laws->model = run->model;
    for (size_t i = 0; i < run->faults.count; i++) {
        const om_fault *fault = run->faults.items[i];
        laws->frozen |= fault->code == OM_CODE_FROZEN_SIZE;
        laws->stuck |= fault->code == OM_CODE_FROZEN_SIZE && !fault->fixed;
    }
    om_needs needs = om_infer_model(run->model, NULL, NULL)->needs;
    for (const om_node *node = run->model->graph->first; node; node = node->next) {
        bool looks_up = node->schema && (node->op == OM_OP_Gather || node->op == OM_OP_GatherND);
        om_need law = looks_up ? law_of_lookup(node) : (om_need){0};
        if (law.node)
            OM_PUSH(ctx, needs, law);
    }
    om_map seen = {0};
    for (size_t i = 0; i < needs.count && laws->needs.count < MOST_LAWS; i++) {
        om_need need = needs.items[i];
        void **slot = om_map_slot_id(ctx, &seen, (uint64_t)need.a->id << 32 | need.b->id);
        bool pins = need.kind != OM_NEED_MULTIPLE && (om_dim_fixed(need.a) || om_dim_fixed(need.b));
        if (!*slot && !(pins && laws->stuck) && follows_inputs(ctx, need.a) &&
            follows_inputs(ctx, need.b))
            OM_PUSH(ctx, laws->needs, need);
        *slot = laws;
    }
    return laws;
}

bool om_laws_are_frozen(const om_size_laws *laws) {
    return laws && laws->frozen;
}

static double size_of_symbol(const void *user, om_dim symbol) {
    return om_made_up_size(user, symbol->source->name, symbol->source->axis);
}

static bool holds(attempt *self, size_t law) {
    om_need need = self->maker->laws->needs.items[law];
    double a = om_dim_value(need.a, size_of_symbol, self->maker);
    double b = om_dim_value(need.b, size_of_symbol, self->maker);
    self->evaluations++;
    return need.kind == OM_NEED_MULTIPLE ? b > 0 && fmod(a, b) == 0 : om_same_size(a, b);
}

static bool all_hold(attempt *self) {
    for (size_t law = self->law + 1; law-- > 0;)
        if (!holds(self, law))
            return false;
    return true;
}

// Gives `dim` the size, and if `together` every other of its kind that had the same.
static bool try_size(attempt *self, const int64_t *start, size_t dim, int64_t size, bool together) {
    om_free_dims dims = self->maker->dims;
    for (size_t i = 0; i < dims.count; i++) {
        bool moves = i == dim || (together && start[i] == start[dim]);
        dims.items[i]->size = moves && dims.items[i]->pinned < 0 ? size : start[i];
    }
    return size > 0 && all_hold(self);
}

static bool try_multiples(attempt *self, const int64_t *start, int64_t step, bool leading_too) {
    om_free_dims dims = self->maker->dims;
    for (size_t i = 0; i < dims.count; i++) {
        bool moves = dims.items[i]->pinned < 0 && (leading_too || !dims.items[i]->leading);
        dims.items[i]->size = moves ? (start[i] + step - 1) / step * step : start[i];
    }
    return all_hold(self);
}

// The nearest change first, and the batch last, since the other sizes more often have laws.
static bool move_sizes(attempt *self, const int64_t *start) {
    om_free_dims dims = self->maker->dims;
    for (int64_t step = 1; step <= FARTHEST && self->evaluations < MOST_EVALUATIONS; step++) {
        for (size_t i = dims.count; i-- > 0;)
            if (try_size(self, start, i, start[i] + step, false))
                return true;
        if (step <= LARGEST_MULTIPLE &&
            (try_multiples(self, start, step, false) || try_multiples(self, start, step, true)))
            return true;
        for (size_t i = dims.count; i-- > 0;)
            if (try_size(self, start, i, start[i] + step, true))
                return true;
    }
    for (size_t i = dims.count; i-- > 0;)
        for (int64_t size = start[i]; size > 0 && size > start[i] - FARTHEST; size--)
            if (try_size(self, start, i, size, false) || try_size(self, start, i, size, true))
                return true;
    return false;
}

bool om_obey_laws(om_input_maker *maker) {
    attempt self = {.maker = maker};
    om_free_dims dims = maker->dims;
    int64_t *start = OM_ARRAY(maker->ctx, int64_t, dims.count);
    for (; self.law < maker->laws->needs.count; self.law++) {
        for (size_t i = 0; i < dims.count; i++)
            start[i] = dims.items[i]->size;
        if (holds(&self, self.law) || move_sizes(&self, start))
            continue;
        for (size_t i = 0; i < dims.count; i++)
            dims.items[i]->size = start[i];
        return false;
    }
    return true;
}

static om_dim made_up_input_size(om_tuner *tuner, const om_value *input, int axis) {
    const attempt *self = (attempt *)tuner;
    const om_port *port = &self->maker->ports.items[om_port_find(self->maker->ports, input->name)];
    if (port->has_default || axis >= port->rank || port->dims[axis].has_size)
        return NULL;
    return om_dim_int(self->dims,
                      (int64_t)om_made_up_size(self->maker, port->dims[axis].name, axis));
}

typedef struct sight {
    bool unknown, empty;
} sight;

static void look_at(void *user, om_value *value) {
    sight *seen = user;
    const om_shape *shape = value->shape;
    seen->unknown |= !shape;
    for (int i = 0; shape && i < shape->rank; i++) {
        seen->unknown |= !om_dim_fixed(shape->dims[i]);
        seen->empty |= om_dim_is(shape->dims[i], 0) && shape->rank > 1 && value->producer &&
                       !om_value_tensor(value);
    }
}

bool om_failure_is_fault(const om_input_maker *maker, const char *failure) {
    const om_size_laws *laws = maker->laws;
    if (!laws || !maker->lawful)
        return false;
    if (laws->stuck)
        return true;
    // A table may end before the made-up positions or tokens do.
    if (strstr(failure, "Gather") || strstr(failure, "Scatter"))
        return false;
    // Inference at those sizes knows the rest: an image smaller than a window, too few for a TopK.
    om_dims *dims = OM_NEW(maker->ctx, om_dims);
    dims->ctx = maker->ctx;
    attempt self = {{made_up_input_size, NULL}, maker, dims, .law = 0};
    if (om_infer_tuned(laws->model, dims, &self.tuner)->flaws.count)
        return false;
    sight seen = {0};
    om_each_value(laws->model->graph, look_at, &seen);
    return !seen.empty && (!seen.unknown || laws->frozen);
}
