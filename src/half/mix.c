// Finds a mix of float32 and 16 bits that matches the data: for a float32 model under --half, and
// for a float16 model that does not match.
#include "half/half.h"
#include "half/judge.h"

// The share of the tolerance that rounding may use up on the data, since other inputs will be
// worse. Each is tried in turn, until the finished model passes.
static const double SHARES[] = {0.5, 0.2, 0.05};
// Beyond this, copying the weights would be most of each trial.
enum { MOST_BYTES_ROUNDED_AT_FIRST = 1 << 29 };

typedef struct mixer {
    om_verifier *verifier;
    om_run *run;
    om_elem to;
    om_half_traits traits;
    const om_culprit *culprit;
    om_data_sets sets;
    om_noise noise;
    om_half_plan plan; // without its sites, which are those of whichever copy it is applied to
    om_score score;
    bool ran_out;
} mixer;

static om_half_outcome *apply(mixer *self, om_run *run) {
    om_half_plan plan = self->plan;
    plan.sites = om_half_sites_of(run, self->to);
    if (plan.sites.count != self->traits.count)
        om_fail(run->ctx, OM_ERROR_FORMAT, "the model reads differently each time it is copied");
    return om_half_apply(run, plan);
}

static om_simulation *simulate(mixer *self, om_run *copy, om_elem to) {
    om_simulation *simulation = om_simulation_open(self->verifier, copy, to, true);
    simulation->sets = self->sets;
    simulation->noise = self->noise;
    return simulation;
}

// The search tries no Casts, and may round no large weights. This runs the finished model.
static om_score try_plan(mixer *self) {
    om_run *copy = om_half_copy(self->verifier, self->run->model);
    apply(self, copy);
    om_simulation *simulation = simulate(self, copy, OM_FLOAT);
    om_score score = om_simulate_as_it_is(simulation, self->run->ctx);
    om_ctx_free(copy->ctx);
    return score;
}

// The first simulation lasts, as faults may point into it.
static void mix(mixer *self, om_simulation *first) {
    self->sets = first->sets;
    self->noise = first->noise;
    self->plan.widened = first->widened;
    for (size_t round = 0; round < OM_COUNT(SHARES); round++) {
        om_simulation *simulation =
            round ? simulate(self, om_half_copy(self->verifier, self->run->model), self->to)
                  : first;
        self->plan.reasons = OM_ARRAY(self->run->ctx, const char *, self->traits.count);
        self->ran_out = !om_half_choose(simulation, self->traits, self->culprit, SHARES[round],
                                        self->plan.reasons);
        if (round)
            om_ctx_free(simulation->ctx);
        self->score = try_plan(self);
        if (self->score.excess <= 1)
            break;
    }
    om_runtime_rest(self->verifier->runtime);
}

static void note_widened(mixer *self) {
    const om_decls *outputs = &self->run->model->graph->outputs;
    for (size_t i = 0; self->plan.widened && i < outputs->count; i++)
        if (self->plan.widened[i])
            OM_PUSH(self->run->ctx, self->run->changed_outputs,
                    ((om_type_change){outputs->items[i]->value->name, outputs->items[i]->type,
                                      OM_FLOAT}));
}

// Edits the run's own model, and has the last word from the runtime as users run it.
static om_half_outcome *commit(mixer *self) {
    om_run *run = self->run;
    note_widened(self);
    om_half_outcome *outcome = apply(self, run);
    om_data_sets given = self->verifier->sets;
    // The runtime on its own draws other numbers, so it can only show that the model runs.
    if (self->noise.orders)
        OM_PUSH(run->ctx, run->notes,
                "the model draws random numbers; the runs that were compared got the same ones");
    else
        self->verifier->sets = self->sets;
    om_verdict *verdict = om_verify(self->verifier, run->model);
    if (verdict->runs == OM_HOLDS)
        om_verdict_add_score(run->ctx, verdict, self->verifier, self->score);
    self->verifier->sets = given;
    run->verdict = verdict;
    outcome->grade = verdict->matches == OM_HOLDS ? OM_VERIFIED : OM_LOSSY;
    outcome->error = self->score.error;
    om_half_conclude(run, outcome, self->to != OM_FLOAT);
    if (self->ran_out)
        OM_PUSH(run->ctx, run->notes,
                "the search ran out of time, so fewer float32 nodes may do; smaller inputs make it "
                "faster");
    return outcome;
}

static void describe_repair(om_run *run, om_fault *fault, const om_half_outcome *outcome) {
    size_t count = 0;
    for (size_t i = 0; i < outcome->kept.count; i++) {
        const om_kept_nodes *kept = &outcome->kept.items[i];
        count += kept->nodes.count;
        om_fault_note(run, fault, "%s", om_half_kept_text(run->ctx, kept));
    }
    if (count)
        om_fault_repair(run, fault, OM_VERIFIED, "keep %zu node%s in float32", count,
                        count == 1 ? "" : "s");
    else
        om_fault_repair(run, fault, OM_VERIFIED, "drop the Casts to 16 bits between float32 nodes");
}

// The warnings were about the model as it was.
static void warn_afresh(om_run *run) {
    size_t kept = 0;
    for (size_t i = 0; i < run->warnings.count; i++) {
        om_code code = run->warnings.items[i]->code;
        if (code != OM_CODE_HALF_CONSTANT && code != OM_CODE_HALF_VARIANCE &&
            code != OM_CODE_HALF_POSITION)
            run->warnings.items[kept++] = run->warnings.items[i];
    }
    run->warnings.count = kept;
    om_half_warn(run);
}

static bool is_ignored(const om_options *options, om_code code) {
    for (size_t i = 0; i < options->ignored.count; i++)
        if (strcmp(options->ignored.items[i], om_code_about(code)->name) == 0)
            return true;
    return false;
}

// Only the original's outputs can show that a converter has changed a constant.
static void doubt_constants(om_run *run, om_fault *fault, om_ruined_constants ruined) {
    om_fault_note(run, fault, "the data has no outputs: the model's own, in float32, stood in");
    if (!ruined.count)
        return;
    fault->grade = OM_GUESS;
    om_fault_note(run, fault, "those may be wrong too, since %s", ruined.items[0].message);
}

static bool repair(om_verifier *verifier, om_run *run, const om_judgement *judgement,
                   bool is_hidden) {
    om_run *typed = om_half_copy(verifier, run->model);
    mixer self = {verifier, run, OM_FLOAT, om_half_traits_of(run->ctx, typed, OM_FLOAT),
                  .culprit = &judgement->culprit};
    om_ctx_free(typed->ctx);
    mix(&self, judgement->simulation);
    if (self.score.excess > 1)
        return false;
    om_fault *fault = om_half_blame(
        run, &judgement->simulation->sites.items[judgement->culprit.site], judgement->culprit);
    if (is_hidden)
        om_fault_note(run, fault, OM_HALF_HIDDEN);
    om_half_flatten(run);
    describe_repair(run, fault, commit(&self));
    if (!judgement->has_outputs)
        doubt_constants(run, fault, judgement->ruined);
    warn_afresh(run);
    return true;
}

bool om_half_mend(om_verifier *verifier, om_run *run, bool last) {
    if (!verifier->sets.count || om_run_unfixed(run) || !om_half_type_in(run->model))
        return false;
    om_verdict *verdict =
        om_copy(run->ctx, run->verdict ? run->verdict : om_verify(verifier, run->model), 1,
                sizeof *verdict);
    if (verdict->loads != OM_HOLDS) {
        run->verdict = last ? verdict : run->verdict;
        return false;
    }
    om_judgement judgement = om_half_judge(verifier, run->model);
    // In a model that is float32 but for a Cast, the Cast itself may be the exporter's mistake.
    bool is_out_of_range = judgement.is_curable && judgement.culprit.code != OM_CODE_HALF_DRIFT;
    if (!last && !verifier->precision && !is_out_of_range)
        return false;
    bool is_right =
        judgement.simulation && judgement.rounded.excess <= 1 && verdict->matches == OM_HOLDS;
    if (judgement.simulation && judgement.is_curable &&
        !is_ignored(run->options, judgement.culprit.code) &&
        repair(verifier, run, &judgement, verdict->matches == OM_HOLDS))
        return true;
    if (!last && !is_right && (judgement.rounded.excess <= 1 || !judgement.ruined.count))
        return false;
    run->verdict = verdict;
    om_half_pronounce(run, verdict, &judgement);
    return true;
}

// In a chaotic model the last bit of a float changes the outputs, and no search can end well.
static bool agrees_with_itself(om_simulation *simulation, om_model *model) {
    om_verifier verifier = *simulation->verifier;
    verifier.sets = simulation->sets;
    return simulation->noise.orders || om_verify(&verifier, model)->matches != OM_FAILS;
}

// Why the data cannot guide a conversion, or NULL.
static const char *find_obstacle(om_simulation *simulation, om_model *model) {
    const char *obstacle =
        simulation->failure ? simulation->failure : om_simulation_complete(simulation);
    if (obstacle || agrees_with_itself(simulation, model))
        return obstacle;
    return "even in float32, the runtime's optimizations take its outputs past the tolerance";
}

void om_half_convert(om_verifier *verifier, om_run *run) {
    if (!om_half_can_convert(run))
        return;
    run->verdict = NULL;
    verifier->precision = verifier->precision ? verifier->precision : OM_FLOAT16;
    om_half_flatten(run);
    bool rounds_weights = om_size_of_weights(run->model) <= MOST_BYTES_ROUNDED_AT_FIRST;
    om_simulation *simulation =
        verifier->sets.count ? om_simulation_open(verifier, om_half_copy(verifier, run->model),
                                                  OM_FLOAT16, rounds_weights)
                             : NULL;
    const char *obstacle = simulation ? find_obstacle(simulation, run->model) : NULL;
    if (obstacle)
        OM_PUSH(run->ctx, run->notes,
                om_format(run->ctx,
                          "only rules guided the conversion, as rounding could not be tried: %s",
                          obstacle));
    if (!simulation || obstacle) {
        om_half_convert_by_rules(run);
        return;
    }
    mixer self = {verifier, run, OM_FLOAT16,
                  .traits = om_half_traits_of(run->ctx, run, OM_FLOAT16)};
    mix(&self, simulation);
    commit(&self);
}
