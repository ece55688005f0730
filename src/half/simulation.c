// A node in 16 bits reads rounded operands and gives rounded results. So each site has a tap on its
// results, and one on a copy of each operand.
#include "half/simulation.h"

#include "ops/build.h"
#include "repair/passes.h"
#include "runtime/payload.h"
#include "verify/compare.h"
#include "verify/probe.h"

#include <math.h>

enum { SLOT = 1 };

typedef struct rounder {
    size_t site;
    const om_value *value;
    const om_datum **clamped; // what a mask's fill becomes; else NULL
    bool is_operand, is_constant;
} rounder;

struct om_switches {
    om_probe *probe;
    OM_VEC(rounder) rounders;
    const rounder **by_tap;
    OM_VEC(size_t) random_taps;
};

om_run *om_half_copy(const om_verifier *verifier, om_model *model) {
    om_ctx *ctx = om_ctx_child(model->ctx);
    om_options *plain = OM_NEW(ctx, om_options);
    plain->target = verifier->options->target;
    om_run *copy = om_inspect(ctx, om_payload_file(ctx, model), plain);
    if (copy->unordered)
        return NULL;
    om_half_flatten(copy);
    return copy;
}

static bool exceeds_half(const om_datum *tensor) {
    for (size_t i = 0; i < tensor->count; i++)
        if (isfinite(om_datum_real(tensor, i)) && fabs(om_datum_real(tensor, i)) > OM_HALF_LARGEST)
            return true;
    return false;
}

static bool takes_half(const om_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (om_is_half(graph->inputs.items[i]->type))
            return true;
    return false;
}

// An output stays 16 bits, unless that cannot hold the data, or is all that is left of a
// conversion.
static bool should_widen(const om_verifier *verifier, const om_graph *graph,
                         const om_decl *output) {
    size_t port = om_port_find(verifier->interface.outputs, output->name);
    const om_node *cast = output->value ? output->value->producer : NULL;
    if (!om_is_half(output->type) || port == SIZE_MAX || !cast)
        return false;
    bool is_stray =
        om_is_precision_cast(cast) && cast->inputs[0]->type == OM_FLOAT && !takes_half(graph);
    for (size_t i = 0; i < verifier->sets.count; i++) {
        const om_datum *expected = verifier->sets.items[i].expected[port];
        if (expected && om_datum_type(expected) == OM_FLOAT && (is_stray || exceeds_half(expected)))
            return true;
    }
    return false;
}

static void compute_in_float(om_simulation *self, om_run *copy) {
    const om_graph *graph = copy->model->graph;
    bool *moves = OM_ARRAY(self->ctx, bool, self->sites.count);
    bool *widened = OM_ARRAY(self->ctx, bool, graph->outputs.count);
    for (size_t i = 0; i < self->sites.count; i++)
        moves[i] = true;
    for (size_t i = 0; i < graph->outputs.count; i++)
        widened[i] = should_widen(self->verifier, graph, graph->outputs.items[i]);
    self->widened = widened;
    om_half_retype(copy, (om_retyping){self->sites, moves, widened, .drops_rounding = false});
}

static const om_datum **clamped_fill(om_ctx *ctx, const om_tensor *tensor) {
    const om_tensor *clamped = om_half_clamped(ctx, tensor);
    if (clamped == tensor)
        return NULL;
    om_datum *fill = om_datum_tensor(ctx, OM_FLOAT, (size_t)clamped->rank, clamped->dims);
    fill->bytes = clamped->raw.ptr;
    return om_copy(ctx, (const void *)&fill, 1, sizeof(om_datum *));
}

// Copying large weights takes most of a trial, and their errors are mostly like those of the other
// operand.
static void add_operand_switch(om_simulation *self, size_t site, om_use use, bool rounds_weights) {
    om_value *operand = om_used_value(use);
    const om_node *cast = om_is_precision_cast(operand->producer) ? operand->producer : NULL;
    const om_tensor *tensor = om_half_constant(cast ? cast->inputs[0] : operand);
    if (tensor &&
        (om_is_half(tensor->elem) || (!rounds_weights && om_tensor_count(tensor) > OM_HALF_SMALL)))
        return;
    om_value *copy =
        om_emit((om_site){use.graph, use.node, NULL}, "Identity", OM_FLOAT, OM_IN(operand));
    if (use.node)
        om_node_set_input(use.node, use.index, copy);
    else
        use.graph->outputs.items[use.index]->value = copy;
    rounder added = {site, copy, tensor ? clamped_fill(self->ctx, tensor) : NULL, true,
                     tensor != NULL};
    OM_PUSH(self->ctx, self->switches->rounders, added);
}

static bool is_random(const om_node *node) {
    return node && (om_str_starts(node->op_type, "Random") || node->op == OM_OP_Multinomial ||
                    node->op == OM_OP_Bernoulli);
}

om_simulation *om_simulation_open(om_verifier *verifier, om_run *copy, om_elem to,
                                  bool rounds_weights) {
    om_ctx *ctx = copy->ctx;
    om_simulation *self = OM_NEW(ctx, om_simulation);
    om_switches *switches = OM_NEW(ctx, om_switches);
    *self = (om_simulation){ctx, verifier, om_half_sites_of(copy, to), verifier->sets,
                            .switches = switches};
    if (to == OM_FLOAT)
        compute_in_float(self, copy);
    for (size_t i = 0; i < self->sites.count; i++) {
        const om_half_site *site = &self->sites.items[i];
        for (size_t k = 0; k < site->operands.count; k++)
            add_operand_switch(self, i, site->operands.items[k], rounds_weights);
        for (size_t k = 0; k < site->results.count; k++)
            OM_PUSH(ctx, switches->rounders, ((rounder){i, .value = site->results.items[k]}));
    }
    om_probe *probe = switches->probe = om_probe_new(verifier->runtime, copy->model, SLOT);
    switches->by_tap = OM_ARRAY(ctx, const rounder *, probe->values.count);
    for (size_t i = 0; i < switches->rounders.count; i++) {
        size_t tap = om_probe_tap(probe, switches->rounders.items[i].value);
        if (tap != SIZE_MAX)
            switches->by_tap[tap] = &switches->rounders.items[i];
    }
    // A tap also keeps the runtime from dropping a 16-bit value that is left, as in a function.
    for (size_t tap = 0; tap < probe->values.count; tap++) {
        const om_value *value = probe->values.items[tap];
        if (is_random(value->producer))
            OM_PUSH(ctx, switches->random_taps, tap);
        else
            probe->left_out[tap] = !switches->by_tap[tap] && !om_is_half(value->type);
    }
    om_attempt loaded = om_probe_load(probe, ctx, false);
    self->failure = loaded.ending == OM_DONE ? NULL : loaded.message;
    return self;
}

static void give_orders(om_simulation *self, om_half_trial trial) {
    om_probe *probe = self->switches->probe;
    for (size_t tap = 0; tap < probe->values.count; tap++) {
        const rounder *place = self->switches->by_tap[tap];
        om_order *order = &probe->orders[tap];
        *order = (om_order){.unseen = !place || !trial.extents};
        if (!place || !trial.kept || trial.kept[place->site])
            continue;
        const om_half_site *site = &self->sites.items[place->site];
        order->round = site == trial.unlimited ? OM_BFLOAT16 : site->half;
        order->headroom = trial.headroom && !place->is_constant ? trial.headroom : 1;
        order->replacements = place->clamped;
        order->replacement_count = place->clamped != NULL;
    }
}

static void measure(const om_simulation *self, om_watch watch, om_extent *extents) {
    for (size_t i = 0; i < watch.sightings.count; i++) {
        const rounder *place = self->switches->by_tap[watch.sightings.items[i].tap];
        const om_sketch *sketch = &watch.sightings.items[i].sketch;
        om_extent *extent = &extents[place->site];
        if (place->is_operand) {
            extent->largest_operand = fmax(extent->largest_operand, sketch->largest);
            continue;
        }
        extent->largest_result = fmax(extent->largest_result, sketch->largest);
        if (sketch->least && (!extent->least_result || sketch->least < extent->least_result))
            extent->least_result = sketch->least;
    }
}

static om_watch run_set(om_simulation *self, om_ctx *ctx, size_t set) {
    om_switches *switches = self->switches;
    for (size_t i = 0; self->noise.orders && i < switches->random_taps.count; i++) {
        const om_order *drawn = &self->noise.orders[set * switches->random_taps.count + i];
        om_order *order = &switches->probe->orders[switches->random_taps.items[i]];
        order->replacements = drawn->replacements;
        order->replacement_count = drawn->replacement_count;
    }
    return om_probe_run(switches->probe, ctx,
                        om_data_set_feed(ctx, &self->sets.items[set], &self->verifier->interface));
}

static void score_set(om_simulation *self, om_ctx *ctx, const om_data_set *set, om_attempt attempt,
                      om_score *score) {
    if (attempt.ending != OM_DONE) {
        score->excess = score->error = INFINITY;
        score->failure = om_format(ctx, "with %s: %s", set->name, attempt.message);
        return;
    }
    om_ports ports = self->verifier->interface.outputs;
    om_comparer comparer = {ctx, self->verifier->options, set->name,
                            .precision = self->verifier->precision};
    for (size_t i = 0; i < ports.count; i++) {
        om_comparison *result = &score->outputs[i];
        if (!set->expected[i])
            continue;
        result->output = om_str_of(om_cstr(ctx, ports.items[i].name));
        comparer.declared = om_type_elem(om_datum_type(attempt.outputs[i]));
        om_compare(&comparer, attempt.outputs[i], set->expected[i], result);
        score->excess = fmax(score->excess, result->excess);
        if (om_type_kind(result->got) == OM_KIND_FLOATING)
            score->error = fmax(score->error, result->relative_error);
    }
}

om_score om_simulate(om_simulation *simulation, om_half_trial trial) {
    om_ctx *scratch = om_ctx_child(simulation->ctx), *ctx = trial.details ? trial.details : scratch;
    om_score score = {
        .outputs = OM_ARRAY(ctx, om_comparison, simulation->verifier->interface.outputs.count)};
    if (simulation->failure)
        score = (om_score){INFINITY, INFINITY, score.outputs,
                           om_format(ctx, "%s", simulation->failure), 1};
    give_orders(simulation, trial);
    for (size_t i = 0; i < simulation->sets.count && !score.failure &&
                       !(trial.limit && score.excess > trial.limit);
         i++) {
        om_ctx *run = om_ctx_child(scratch);
        om_watch watch = run_set(simulation, run, i);
        if (trial.extents)
            measure(simulation, watch, trial.extents);
        score_set(simulation, ctx, &simulation->sets.items[i], watch.attempt, &score);
        if (score.excess > 1 && !score.failed_set)
            score.failed_set = i + 1;
        om_ctx_free(run);
    }
    om_ctx_free(scratch);
    om_heed_interrupt(simulation->ctx);
    return trial.details ? score : (om_score){score.excess, .error = score.error};
}

om_data_sets om_simulation_reference(om_simulation *simulation, bool all) {
    om_ctx *ctx = simulation->verifier->ctx;
    size_t count = simulation->verifier->interface.outputs.count;
    om_data_sets sets = {0};
    give_orders(simulation, (om_half_trial){0});
    for (size_t i = 0; i < simulation->sets.count; i++) {
        om_data_set set = simulation->sets.items[i];
        set.expected = om_copy(ctx, (const void *)set.expected, count, sizeof *set.expected);
        om_attempt attempt = {0};
        for (size_t k = 0; k < count; k++) {
            if (set.expected[k] && !all)
                continue;
            if (!attempt.outputs)
                attempt = run_set(simulation, ctx, i).attempt;
            if (attempt.ending != OM_DONE)
                return (om_data_sets){0};
            set.expected[k] = attempt.outputs[k];
        }
        OM_PUSH(ctx, sets, set);
    }
    return sets;
}

static om_order order_to_repeat(om_ctx *ctx, om_watch watch, size_t tap) {
    OM_VEC(const om_datum *) rounds = {0};
    for (size_t i = 0; i < watch.sightings.count; i++)
        if (watch.sightings.items[i].tap == tap && watch.sightings.items[i].kept)
            OM_PUSH(ctx, rounds, watch.sightings.items[i].tensor);
    return (om_order){.replacements = rounds.items, .replacement_count = rounds.count};
}

static om_noise record_noise(om_simulation *self) {
    om_ctx *ctx = self->verifier->ctx;
    om_switches *switches = self->switches;
    size_t count = switches->random_taps.count;
    om_order *orders = OM_ARRAY(ctx, om_order, self->sets.count * count);
    give_orders(self, (om_half_trial){0});
    for (size_t i = 0; i < count; i++)
        switches->probe->orders[switches->random_taps.items[i]] = (om_order){.keep = true};
    for (size_t set = 0; set < self->sets.count; set++) {
        om_watch watch = run_set(self, ctx, set);
        for (size_t i = 0; i < count; i++)
            orders[set * count + i] = order_to_repeat(ctx, watch, switches->random_taps.items[i]);
    }
    return (om_noise){orders};
}

bool om_passes_unrounded(om_simulation *simulation) {
    return om_simulate(simulation, (om_half_trial){.limit = 1}).excess <= 1;
}

const char *om_simulation_complete(om_simulation *simulation) {
    simulation->sets = om_simulation_reference(simulation, false);
    if (!simulation->sets.count)
        return "it does not run on the data in float32";
    if (om_passes_unrounded(simulation))
        return NULL;
    if (om_verifier_compares(simulation->verifier))
        return "it does not match the data even in float32";
    if (simulation->switches->random_taps.count) {
        simulation->noise = record_noise(simulation);
        simulation->sets = om_simulation_reference(simulation, true);
        if (simulation->sets.count && om_passes_unrounded(simulation))
            return NULL;
    }
    return "no two of its runs agree";
}
