#include "half/judge.h"

#include "half/half.h"
#include "ir/tensor_walk.h"

enum { MOST_CONSTANTS_SHOWN = 4 };

om_score om_simulate_as_it_is(om_simulation *simulation, om_ctx *ctx) {
    const bool *none = OM_ARRAY(simulation->ctx, bool, simulation->sites.count);
    return om_simulate(simulation, (om_half_trial){none, .details = ctx});
}

static void note_weights(void *found, om_tensor_site site) {
    *(bool *)found |= om_is_half(site.tensor->elem) && om_tensor_count(site.tensor) > 1;
}

// One Cast through float16 makes no float16 model, and must not loosen its tolerances.
void om_half_set_tolerances(om_verifier *verifier, om_run *run) {
    om_elem half = om_half_type_in(run->model);
    if (!half || run->unordered)
        return;
    bool has_weights = false;
    om_model_each_tensor(run->model, note_weights, &has_weights);
    om_half_outcome counted = {0};
    om_half_count_nodes(run->model, &counted);
    if (has_weights || 2 * counted.float_nodes < counted.nodes)
        verifier->precision = half;
}

// Where the model is wrong even unrounded, rounding may still do harm of its own.
static void look_for_culprit(om_judgement *judgement) {
    om_simulation *simulation = judgement->simulation;
    om_data_sets given = simulation->sets;
    judgement->is_curable = om_passes_unrounded(simulation);
    if (!judgement->is_curable)
        simulation->sets = om_simulation_reference(simulation, true);
    judgement->has_culprit =
        judgement->is_curable ||
        (om_simulate_as_it_is(simulation, NULL).excess > 1 && om_passes_unrounded(simulation));
    if (judgement->has_culprit)
        judgement->culprit = om_half_culprit(simulation);
    simulation->sets = given;
}

static om_judgement judge_copy(om_verifier *verifier, om_run *copy) {
    om_judgement judgement = {.ruined = om_half_ruined_constants(copy, true),
                              .has_outputs = om_verifier_compares(verifier)};
    om_simulation *simulation = om_simulation_open(verifier, copy, OM_FLOAT, false);
    judgement.failure = simulation->failure;
    if (!simulation->failure && !judgement.has_outputs)
        judgement.failure = om_simulation_complete(simulation);
    if (judgement.failure)
        return judgement;
    judgement.simulation = simulation;
    judgement.rounded = om_simulate_as_it_is(simulation, copy->ctx);
    if (judgement.rounded.excess > 1 && simulation->sites.count)
        look_for_culprit(&judgement);
    om_runtime_rest(verifier->runtime);
    return judgement;
}

om_judgement om_half_judge(om_verifier *verifier, om_model *model) {
    om_run *copy = om_half_copy(verifier, model);
    return copy ? judge_copy(verifier, copy) : (om_judgement){0};
}

static bool is_worse(const om_comparison *a, const om_comparison *b) {
    return a->mismatch != b->mismatch ? a->mismatch > b->mismatch : a->excess > b->excess;
}

void om_verdict_add_score(om_ctx *ctx, om_verdict *verdict, const om_verifier *verifier,
                          om_score score) {
    if (score.failed_set && !verdict->failed_data_set)
        verdict->failed_data_set = score.failed_set;
    if (score.failure) {
        *verdict = (om_verdict){OM_HOLDS,
                                OM_FAILS,
                                OM_NOT_TRIED,
                                score.failure,
                                verdict->runtime,
                                .failed_data_set = score.failed_set,
                                .notes = verdict->notes};
        return;
    }
    for (size_t i = 0; i < verifier->interface.outputs.count; i++) {
        const om_comparison *rounded = &score.outputs[i];
        size_t at = 0;
        while (at < verdict->outputs.count &&
               !om_str_eq(verdict->outputs.items[at].output, rounded->output))
            at++;
        if (rounded->output.ptr && at == verdict->outputs.count)
            OM_PUSH(ctx, verdict->outputs, *rounded);
        else if (rounded->output.ptr && is_worse(rounded, &verdict->outputs.items[at]))
            verdict->outputs.items[at] = *rounded;
    }
    if (!verdict->data_sets)
        verdict->data_sets = verifier->sets.count;
    if (verdict->matches != OM_FAILS)
        verdict->matches = score.excess > 1 ? OM_FAILS : OM_HOLDS;
}

static void blame_constants(om_run *run, om_ruined_constants ruined) {
    om_fault *fault = om_fault_add(run, OM_CODE_HALF_CONSTANT, ruined.items[0].reader, 0, "%s",
                                   ruined.items[0].message);
    fault->value = ruined.items[0].value;
    for (size_t i = 1; i < ruined.count && i < MOST_CONSTANTS_SHOWN; i++)
        om_fault_note(run, fault, "likewise, %s", ruined.items[i].message);
    om_fault_note(run, fault,
                  "the model does not match even if it computes in float32, so the float32 file is "
                  "needed: convert that with fix --half");
    size_t kept = 0;
    for (size_t i = 0; i < run->warnings.count; i++)
        if (run->warnings.items[i]->code != OM_CODE_HALF_CONSTANT)
            run->warnings.items[kept++] = run->warnings.items[i];
    run->warnings.count = kept;
}

static void blame(om_run *run, om_verdict *verdict, const om_judgement *judgement, bool is_hidden) {
    const om_simulation *simulation = judgement->simulation;
    if (judgement->has_culprit) {
        om_fault *fault = om_half_blame(run, &simulation->sites.items[judgement->culprit.site],
                                        judgement->culprit);
        if (is_hidden)
            om_fault_note(run, fault, OM_HALF_HIDDEN);
        if (judgement->is_curable && !run->verdict)
            om_fault_note(run, fault, "fix with the same --data keeps in float32 what must be");
    }
    if (judgement->is_curable)
        return;
    if (judgement->ruined.count)
        blame_constants(run, judgement->ruined);
    else if (simulation->verifier->precision)
        OM_PUSH(
            run->ctx, verdict->notes,
            "it does not match even if it computes in float32: if the rounding of its constants "
            "is to blame, the float32 file is needed; convert that with fix --half");
}

void om_half_pronounce(om_run *run, om_verdict *verdict, const om_judgement *judgement) {
    om_ctx *ctx = run->ctx;
    bool passes = judgement->rounded.excess <= 1;
    if (judgement->failure && verdict->runs == OM_HOLDS)
        OM_PUSH(ctx, verdict->notes,
                om_format(
                    ctx, "rounding to 16 bits could not be tried, so an overflow may be hidden: %s",
                    judgement->failure));
    if (!judgement->simulation)
        return;
    bool cpu_passes = verdict->runs == OM_HOLDS && verdict->matches != OM_FAILS;
    bool is_hidden = verdict->matches == OM_HOLDS;
    if (!judgement->has_outputs)
        OM_PUSH(ctx, verdict->notes,
                passes ? "with every 16-bit result rounded, it gives what it gives in float32"
                       : "it was compared with what it gives itself when it computes in float32");
    else if (passes && !cpu_passes)
        OM_PUSH(ctx, verdict->notes,
                "computed as the specification means it, with every 16-bit result rounded, it "
                "matches the data; only ONNX Runtime's CPU provider fails");
    if (verdict->runs == OM_HOLDS && (judgement->has_outputs || !passes))
        om_verdict_add_score(ctx, verdict, judgement->simulation->verifier, judgement->rounded);
    if (!passes)
        blame(run, verdict, judgement, is_hidden);
}

// ONNX Runtime sorts the nodes itself. Converters leave them unsorted, and the specification, by
// which a 16-bit model is judged, gives such a graph no meaning.
static void blame_disorder(om_run *run, const om_run *copy) {
    for (size_t i = 0; i < copy->faults.count; i++) {
        const om_fault *found = copy->faults.items[i];
        if (found->code != OM_CODE_UNSORTED_NODES)
            continue;
        om_fault *fault =
            om_fault_add(run, found->code, found->node, found->rejected_by, "%s", found->message);
        om_fault_note(run, fault, "it was judged as if it were sorted, which fix does");
    }
}

// The CPU provider has few kernels for bfloat16. That is no fault of a model for another runtime.
static void excuse_cpu(om_ctx *ctx, om_verdict *verdict, const om_options *options) {
    if (om_target_has(&options->target, OM_LOADS_AS_ORT)) {
        OM_PUSH(ctx, verdict->notes, "with --target onnx, bfloat16 is judged without its kernels");
        return;
    }
    OM_PUSH(ctx, verdict->notes,
            om_format(ctx, "bfloat16 was only simulated, as ONNX Runtime refuses the model: %s",
                      verdict->failure));
    *verdict =
        (om_verdict){OM_HOLDS, OM_HOLDS, .runtime = verdict->runtime, .notes = verdict->notes};
}

om_run *om_half_verify(om_verifier *verifier, om_model *model) {
    om_run *run = OM_NEW(model->ctx, om_run);
    *run = (om_run){model->ctx, verifier->options, .model = model};
    om_elem half = om_half_type_in(model);
    om_run *copy = half && verifier->sets.count ? om_half_copy(verifier, model) : NULL;
    if (copy)
        om_half_set_tolerances(verifier, copy);
    om_verdict *verdict = om_verify(verifier, model);
    bool lacks_kernel = half == OM_BFLOAT16 && verdict->loads == OM_FAILS &&
                        strstr(verdict->failure, "Could not find an implementation");
    if (copy && (verdict->runs == OM_HOLDS || lacks_kernel)) {
        // diff says only whether the outputs match.
        if (!verifier->options->reference)
            blame_disorder(run, copy);
        om_judgement judgement = judge_copy(verifier, copy);
        if (lacks_kernel && judgement.simulation)
            excuse_cpu(run->ctx, verdict, verifier->options);
        om_half_pronounce(run, verdict, &judgement);
    }
    if (half && !verifier->sets.count && verdict->runs == OM_HOLDS)
        OM_PUSH(run->ctx, verdict->notes,
                "only --data shows whether 16 bits are enough; inputs alone will do");
    run->verdict = verdict;
    return run;
}
