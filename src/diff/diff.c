// Decides which questions a verdict raises.
#include "diff/inquiry.h"

#include "diff/quantized.h"
#include "verify/reference.h"

#include <math.h>

static bool holds_not_finite(const om_datum **outputs, size_t count) {
    for (size_t i = 0; outputs && i < count; i++) {
        om_sketch sketch = om_is_numeric(outputs[i]) ? om_sketch_of(outputs[i], OM_AS_IT_IS, NULL)
                                                     : (om_sketch){0};
        if (sketch.nans || sketch.infinities)
            return true;
    }
    return false;
}

// The made-up inputs that the model failed on, or gave NaN or an infinity for; or NULL.
static const om_trial *bad_trial(const om_verifier *verifier, const om_verdict *verdict) {
    for (size_t i = 0; i < verdict->made_up.count; i++) {
        const om_trial *trial = &verdict->made_up.items[i];
        if (verdict->runs == OM_FAILS ||
            holds_not_finite(trial->outputs, verifier->interface.outputs.count))
            return trial;
    }
    return NULL;
}

static bool has_inner_values(const om_verifier *verifier) {
    for (size_t i = 0; i < verifier->sets.count; i++)
        if (verifier->sets.items[i].inner.count)
            return true;
    return false;
}

// NaN matches NaN, which shows nothing.
static void note_shared_nan(om_inquiry *inquiry) {
    const om_verifier *verifier = inquiry->verifier;
    for (size_t port = 0; port < verifier->interface.outputs.count; port++) {
        bool is_all_nan = true;
        for (size_t i = 0; is_all_nan && i < verifier->sets.count; i++) {
            const om_datum *expected = verifier->sets.items[i].expected[port];
            is_all_nan = expected && om_is_numeric(expected) && expected->count &&
                         isnan(om_datum_real(expected, 0)) &&
                         om_sketch_of(expected, OM_AS_IT_IS, NULL).nans == expected->count;
        }
        if (is_all_nan)
            om_inquiry_note(inquiry,
                            "output '%.*s' is all NaN on both sides, so its match shows nothing",
                            OM_S(verifier->interface.outputs.items[port].name));
    }
}

static bool has_infinite_error(const om_verdict *verdict) {
    for (size_t i = 0; i < verdict->outputs.count; i++)
        if (isinf(verdict->outputs.items[i].largest_error))
            return true;
    return false;
}

static om_tracer *open_tracer(om_inquiry *inquiry, om_runtime *runtime, om_model *model,
                              om_attempt *loaded) {
    om_inquiry_progress(inquiry, "loading %s to watch its values",
                        runtime == inquiry->verifier->runtime ? "the model" : "the reference");
    om_tracer *tracer = om_tracer_new(inquiry->ctx, runtime, model, inquiry->verifier->options);
    *loaded = tracer ? om_probe_load(tracer->probe, inquiry->ctx, false)
                     : (om_attempt){OM_REFUSED, .message = "its nodes are in a cycle"};
    return loaded->ending == OM_DONE ? tracer : NULL;
}

// Returns whether it was the model's own numbers that were wrong.
static bool compare_with_reference(om_inquiry *inquiry, const om_data_set *set, bool ranks) {
    om_reference *reference = inquiry->verifier->reference;
    om_attempt loaded;
    inquiry->theirs = open_tracer(inquiry, reference->runtime, reference->model, &loaded);
    if (!inquiry->theirs)
        om_inquiry_note(inquiry, "the values inside the reference cannot be watched: %s",
                        loaded.message);
    else if (ranks)
        om_rank_damage(inquiry, set);
    return !inquiry->theirs || ranks || om_find_causes(inquiry);
}

static void look_at_model_alone(om_inquiry *inquiry, const om_data_set *set,
                                const om_trial *trial) {
    const om_verdict *verdict = inquiry->verdict;
    om_ctx *scratch = om_ctx_child(inquiry->ctx);
    om_named_data inputs = set     ? om_data_set_feed(scratch, set, &inquiry->verifier->interface)
                           : trial ? trial->inputs
                                   : (om_named_data){0};
    om_watch watch;
    om_tracer_reset(inquiry->ours, false);
    om_trace *trace =
        verdict->only_optimized ? NULL : om_trace_run(inquiry->ours, scratch, inputs, &watch);
    if (verdict->only_optimized)
        om_find_fusion(inquiry, inputs, verdict->loads == OM_HOLDS ? set : NULL);
    else if (trace)
        om_trace_not_finite(inquiry, trace, set);
    else
        om_report_failure_node(inquiry, &watch);
    om_ctx_free(scratch);
}

static bool is_quantized_copy(const om_verifier *verifier, om_model *model) {
    return verifier->reference && om_model_is_quantized(model) &&
           !om_model_is_quantized(verifier->reference->model);
}

static void inquire(om_inquiry *inquiry, om_model *model) {
    om_verifier *verifier = inquiry->verifier;
    om_verdict *verdict = inquiry->verdict;
    const om_data_set *failed =
        verdict->failed_data_set ? &verifier->sets.items[verdict->failed_data_set - 1] : NULL;
    const om_trial *trial = bad_trial(verifier, verdict);
    bool runs = verdict->runs == OM_HOLDS, ranks = runs && is_quantized_copy(verifier, model);
    bool compares =
        runs && failed && !verdict->only_optimized && (verifier->reference || failed->recording);
    bool alone =
        verdict->only_optimized || trial || (failed && (!runs || has_infinite_error(verdict)));
    if (verdict->timed_out || !(alone || compares || ranks || (runs && has_inner_values(verifier))))
        return;
    om_attempt loaded;
    inquiry->ours = open_tracer(inquiry, verifier->runtime, model, &loaded);
    if (!inquiry->ours) {
        om_inquiry_note(inquiry, "the values inside the model cannot be watched: %s",
                        loaded.message);
        return;
    }
    if (verifier->reference && (compares || ranks) &&
        !compare_with_reference(inquiry, failed ? failed : verifier->sets.items, ranks)) {
        om_inquiry_note(inquiry, "the two agree with ONNX Runtime's graph optimizations off");
        alone = verdict->only_optimized = true;
    } else if (compares && !verifier->reference) {
        om_check_recording(inquiry, failed);
    }
    for (size_t i = 0; runs && i < verifier->sets.count; i++)
        if (verifier->sets.items[i].inner.count)
            om_check_inner_values(inquiry, &verifier->sets.items[i]);
    if (alone && !(compares && inquiry->explanation->differences.count))
        look_at_model_alone(inquiry, failed, trial);
}

const om_verdict *om_explain(om_verifier *verifier, om_model *model, const om_verdict *bare) {
    om_verdict *verdict = om_copy(model->ctx, bare, 1, sizeof *bare);
    om_inquiry inquiry = {model->ctx, verifier, verdict,
                          .explanation = OM_NEW(model->ctx, om_explanation)};
    verdict->explanation = inquiry.explanation;
    for (size_t i = 0; i < verifier->sets.count; i++)
        if (verifier->sets.items[i].recording)
            om_report_stated(&inquiry, verifier->sets.items[i].recording);
    if (verdict->matches == OM_HOLDS)
        note_shared_nan(&inquiry);
    inquire(&inquiry, model);
    if (verifier->options->progress)
        verifier->options->progress(verifier->options->progress_user, NULL);
    return verdict;
}
