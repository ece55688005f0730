#include "verify/verify.h"

#include "data/variants.h"
#include "verify/compare.h"
#include "verify/reference.h"
#include "verify/trials.h"

// One model in the runtime, with its graph optimizations on or off.
typedef struct trip {
    om_verifier *verifier;
    om_model *model;
    om_session *session;
    om_verdict *verdict;
    om_ending ending;
} trip;

// The specification is no runtime, so whoever targets it expects none in particular.
static void note_other_runtime(om_verifier *verifier) {
    om_ctx *ctx = verifier->ctx;
    const om_target *target = &verifier->options->target;
    const char *ran = om_format(ctx, "ONNX Runtime %s", om_runtime_version(verifier->runtime));
    if (strcmp(target->name, "onnx") != 0 &&
        !om_str_starts(om_str_of(ran), om_format(ctx, "%s.", target->title)))
        OM_PUSH(ctx, verifier->notes,
                om_format(ctx, "%s ran this, not the target, %s", ran, target->title));
}

om_verifier *om_verifier_open(om_ctx *ctx, const om_options *options, om_model *model) {
    om_verifier *verifier = OM_NEW(ctx, om_verifier);
    om_ctx *own = om_ctx_child(ctx);
    *verifier = (om_verifier){own, options, .interface = om_interface_of(own, model)};
    om_data data = om_data_read(own, options, model, &verifier->interface);
    verifier->sets = data.sets;
    verifier->notes = data.notes;
    verifier->runtime = om_runtime_open(own, options, model);
    note_other_runtime(verifier);
    if (data.reference)
        om_adopt_reference(verifier, model, data.reference);
    return verifier;
}

void om_verifier_close(om_verifier *verifier) {
    om_ctx_free(verifier->ctx);
    *verifier = (om_verifier){0};
}

bool om_verifier_compares(const om_verifier *verifier) {
    for (size_t i = 0; i < verifier->sets.count; i++)
        for (size_t k = 0; k < verifier->interface.outputs.count; k++)
            if (verifier->sets.items[i].expected[k])
                return true;
    return false;
}

// `results` has an entry for every output.
static void run_data_set(trip *self, const om_data_set *set, om_comparison *results) {
    const om_interface *interface = &self->verifier->interface;
    om_ctx *ctx = self->model->ctx, *scratch = om_ctx_child(ctx);
    om_attempt attempt = om_session_run(
        self->session, scratch, om_data_set_feed(scratch, set, interface), interface->outputs);
    self->ending = attempt.ending;
    if (attempt.ending != OM_DONE)
        self->verdict->failure = om_format(ctx, "with %s: %s", set->name, attempt.message);
    om_comparer comparer = {ctx, self->verifier->options, .data_set = set->name,
                            .precision = self->verifier->precision};
    bool compared = false, failed = attempt.ending != OM_DONE;
    for (size_t i = 0; attempt.ending == OM_DONE && i < interface->outputs.count; i++) {
        if (!set->expected[i])
            continue;
        compared = true;
        om_str name = interface->outputs.items[i].name;
        results[i].output = (om_str){om_cstr(ctx, name), name.len};
        comparer.declared = om_type_elem(interface->outputs.items[i].type);
        om_compare(&comparer, attempt.outputs[i], set->expected[i], &results[i]);
        failed |= results[i].mismatch != OM_SAME;
    }
    if (failed && !self->verdict->failed_data_set)
        self->verdict->failed_data_set = (size_t)(set - self->verifier->sets.items) + 1;
    self->verdict->data_sets += compared;
    om_ctx_free(scratch);
}

static void run_data(trip *self) {
    om_ctx *ctx = self->model->ctx;
    om_verdict *verdict = self->verdict;
    om_ports outputs = self->verifier->interface.outputs;
    om_data_sets sets = self->verifier->sets;
    om_comparison *results = OM_ARRAY(ctx, om_comparison, outputs.count);
    for (size_t i = 0; i < sets.count && self->ending == OM_DONE; i++)
        run_data_set(self, &sets.items[i], results);
    if (self->ending != OM_DONE) {
        verdict->runs = OM_FAILS;
        verdict->data_sets = 0;
        return;
    }
    verdict->runs = OM_HOLDS;
    if (!verdict->data_sets) {
        OM_PUSH(ctx, verdict->notes, "it ran on the data, which holds inputs but no outputs");
        return;
    }
    verdict->matches = OM_HOLDS;
    om_text left_out = {.ctx = ctx};
    for (size_t i = 0; i < outputs.count; i++) {
        if (results[i].output.ptr)
            OM_PUSH(ctx, verdict->outputs, results[i]);
        else
            om_text_printf(&left_out, "%s'%.*s'", left_out.len ? ", " : "",
                           OM_S(outputs.items[i].name));
        if (results[i].mismatch != OM_SAME)
            verdict->matches = OM_FAILS;
        else if (om_type_elem(results[i].saved_as))
            OM_PUSH(ctx, verdict->notes,
                    om_format(ctx, "output '%.*s' is %s, and %s in the data; the values match",
                              OM_S(results[i].output), om_type_name(ctx, outputs.items[i].type),
                              om_type_name(ctx, results[i].saved_as)));
    }
    if (left_out.len)
        OM_PUSH(ctx, verdict->notes,
                om_format(ctx, "not compared, for want of data: %s", om_text_cstr(&left_out)));
}

static om_verdict *take_trip(trip *self, bool optimize) {
    om_ctx *ctx = self->model->ctx, *scratch = om_ctx_child(ctx);
    om_verdict *verdict = self->verdict = OM_NEW(ctx, om_verdict);
    verdict->runtime = om_format(ctx, "%s", om_runtime_version(self->verifier->runtime));
    om_attempt loaded = om_session_load(self->session, scratch, optimize);
    self->ending = loaded.ending;
    verdict->loads = loaded.ending == OM_DONE ? OM_HOLDS : OM_FAILS;
    if (loaded.ending != OM_DONE)
        verdict->failure = om_format(ctx, "%s", loaded.message);
    om_ctx_free(scratch);
    if (verdict->loads == OM_HOLDS && self->verifier->sets.count)
        run_data(self);
    else if (verdict->loads == OM_HOLDS)
        self->ending = om_run_trials(self->session, self->model, self->verifier->options, verdict);
    return verdict;
}

static bool passes(const om_verdict *verdict) {
    return verdict->loads == OM_HOLDS && verdict->runs != OM_FAILS && verdict->matches != OM_FAILS;
}

// Users run with the optimizations on, but those can hide a fault as well as cause one. With them
// off the runtime refuses some valid float16 models, so a failure to load counts only with them on.
static om_verdict *judge(trip *self) {
    om_ctx *ctx = self->model->ctx;
    om_verdict *optimized = take_trip(self, true);
    optimized->timed_out = self->ending == OM_TIMED_OUT;
    // What explains a difference from a reference runs without the optimizations anyway.
    bool will_be_explained = self->verifier->reference && optimized->matches == OM_FAILS;
    if (optimized->timed_out || will_be_explained || (passes(optimized) && !optimized->data_sets))
        return optimized;
    om_verdict *plain = take_trip(self, false);
    optimized->only_optimized = !passes(optimized) && passes(plain);
    if (optimized->only_optimized)
        OM_PUSH(ctx, optimized->notes,
                "this happens only with ONNX Runtime's graph optimizations on: a declared shape "
                "may be wrong, or the runtime may have a bug");
    if (!passes(optimized) || passes(plain) || plain->loads == OM_FAILS)
        return optimized;
    OM_PUSH(ctx, plain->notes, "this happens only with ONNX Runtime's graph optimizations off");
    return plain;
}

om_verdict *om_verify(om_verifier *verifier, om_model *model) {
    trip self = {verifier, model, .session = om_session_new(verifier->runtime, model, 0)};
    om_verdict *verdict = judge(&self);
    if (verdict->runs == OM_HOLDS)
        om_runtime_calibrate(verifier->runtime);
    for (size_t i = 0; i < verifier->notes.count; i++)
        OM_PUSH(model->ctx, verdict->notes, om_format(model->ctx, "%s", verifier->notes.items[i]));
    om_runtime_rest(verifier->runtime);
    return verdict;
}

// False if either fails. `ending` is that of the last run.
static bool outputs_differ(const om_verifier *verifier, om_ctx *ctx, om_session *const sessions[2],
                           om_named_data inputs, om_ending *ending) {
    om_ports outputs = verifier->interface.outputs;
    om_attempt attempts[2];
    for (size_t i = 0; i < OM_COUNT(attempts); i++) {
        attempts[i] = om_session_run(sessions[i], ctx, inputs, outputs);
        *ending = attempts[i].ending;
        if (*ending != OM_DONE)
            return false;
    }
    om_comparer comparer = {ctx, verifier->options, "", .finite_only = true,
                            .precision = verifier->precision};
    for (size_t i = 0; i < outputs.count; i++) {
        om_comparison result = {0};
        om_compare(&comparer, attempts[1].outputs[i], attempts[0].outputs[i], &result);
        if (result.mismatch != OM_SAME)
            return true;
    }
    return false;
}

const char *om_verify_separate(om_verifier *verifier, om_model *first, om_model *second) {
    om_ctx *ctx = first->ctx, *loading = om_ctx_child(ctx);
    om_session *sessions[] = {om_session_new(verifier->runtime, first, 0),
                              om_session_new(verifier->runtime, second, 1)};
    bool more = om_session_load(sessions[0], loading, true).ending == OM_DONE &&
                om_session_load(sessions[1], loading, true).ending == OM_DONE;
    om_ctx_free(loading);
    const char *found = NULL;
    om_ending ending = OM_DONE;
    for (size_t number = 0; more && !found && ending != OM_TIMED_OUT; number++) {
        om_ctx *scratch = om_ctx_child(ctx);
        om_variant variant;
        more = om_make_variant(scratch, verifier->sets, &verifier->interface, number, &variant);
        if (more && variant.inputs.count &&
            outputs_differ(verifier, scratch, sessions, variant.inputs, &ending))
            found =
                om_format(ctx, "%s%s", om_inputs_describe(scratch, variant.inputs), variant.values);
        om_ctx_free(scratch);
    }
    om_runtime_rest(verifier->runtime);
    return found;
}
