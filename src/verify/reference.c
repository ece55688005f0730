#include "verify/reference.h"

#include "data/random.h"
#include "io/model.h"
#include "ir/number.h"
#include "verify/compare.h"
#include "verify/trials.h"

enum { WIDE = 8 };

typedef struct adoption {
    om_ctx *ctx;
    om_verifier *verifier;
    om_reference *reference;
    om_session *session;
    const char *label;
} adoption;

static bool is_paired(const size_t *partners, size_t count, size_t index) {
    for (size_t i = 0; i < count; i++)
        if (partners[i] == index)
            return true;
    return false;
}

// By name, and what is left by position if as many are left on both sides. `whole` says if so.
static size_t *pair_ports(adoption *self, om_ports ours, om_ports theirs, const char *role,
                          bool *whole) {
    om_ctx *ctx = self->ctx;
    size_t *partners = OM_ARRAY(ctx, size_t, ours.count);
    OM_VEC(size_t) here = {0}, there = {0};
    for (size_t i = 0; i < ours.count; i++) {
        partners[i] = om_port_find(theirs, ours.items[i].name);
        if (partners[i] == SIZE_MAX && !ours.items[i].has_default)
            OM_PUSH(ctx, here, i);
    }
    for (size_t i = 0; i < theirs.count; i++)
        if (!theirs.items[i].has_default && !is_paired(partners, ours.count, i))
            OM_PUSH(ctx, there, i);
    *whole = here.count == there.count;
    om_text pairs = {.ctx = ctx};
    for (size_t i = 0; *whole && i < here.count; i++) {
        partners[here.items[i]] = there.items[i];
        om_text_printf(&pairs, "%s'%.*s' with '%.*s'", i ? ", " : "",
                       OM_S(ours.items[here.items[i]].name),
                       OM_S(theirs.items[there.items[i]].name));
    }
    if (pairs.len)
        OM_PUSH(ctx, self->verifier->notes,
                om_format(ctx, "%s were paired by position: %s", role, om_text_cstr(&pairs)));
    return partners;
}

static void pair_interfaces(adoption *self) {
    om_reference *reference = self->reference;
    const om_interface *ours = &self->verifier->interface, *theirs = &reference->interface;
    bool inputs_pair, outputs_pair;
    reference->inputs = pair_ports(self, ours->inputs, theirs->inputs, "inputs", &inputs_pair);
    reference->outputs = pair_ports(self, ours->outputs, theirs->outputs, "outputs", &outputs_pair);
    size_t shared = 0;
    for (size_t i = 0; i < ours->outputs.count; i++)
        shared += reference->outputs[i] != SIZE_MAX;
    if (!inputs_pair || !shared)
        om_fail(self->ctx, OM_ERROR_USAGE,
                "cannot pair the %s with those of %s, by name or by position: %s; as for %s, %s",
                inputs_pair ? "outputs" : "inputs", self->label,
                om_interface_describe(self->ctx, ours), self->label,
                om_interface_describe(self->ctx, theirs));
    for (size_t i = 0; !outputs_pair && i < theirs->outputs.count; i++)
        if (!is_paired(reference->outputs, ours->outputs.count, i))
            OM_PUSH(self->ctx, self->verifier->notes,
                    om_format(self->ctx, "not compared, since only the reference gives it: '%.*s'",
                              OM_S(theirs->outputs.items[i].name)));
}

om_named_data om_reference_feed(om_ctx *ctx, const om_reference *reference,
                                const om_interface *interface, const om_data_set *set) {
    om_named_data feed = {0};
    for (size_t i = 0; i < interface->inputs.count; i++) {
        if (!set->inputs[i] || reference->inputs[i] == SIZE_MAX)
            continue;
        const om_port *port = &reference->interface.inputs.items[reference->inputs[i]];
        const om_datum *datum = om_data_fit(ctx, port, set->inputs[i], &(om_notes){0});
        OM_PUSH(ctx, feed, ((om_named_datum){port->name, datum}));
    }
    return feed;
}

// False if the data has other outputs of its own.
static bool expect(const adoption *self, om_data_set *set, const om_datum **outputs) {
    om_comparer comparer = {self->ctx, self->verifier->options, .data_set = set->name};
    om_comparison result = {0};
    for (size_t i = 0; i < self->verifier->interface.outputs.count; i++) {
        size_t index = self->reference->outputs[i];
        if (index == SIZE_MAX)
            continue;
        if (set->expected[i])
            om_compare(&comparer, outputs[index], set->expected[i], &result);
        set->expected[i] = outputs[index];
    }
    return result.mismatch <= OM_DIFFERENT_TYPE;
}

typedef struct feeding {
    const adoption *adoption;
    const om_data_set *set;
    om_named_data feed;
} feeding;

static void make_feed(om_ctx *ctx, void *argument) {
    feeding *job = argument;
    job->feed = om_reference_feed(ctx, job->adoption->reference,
                                  &job->adoption->verifier->interface, job->set);
}

static om_attempt run_reference(const adoption *self, const om_data_set *set) {
    feeding job = {self, .set = set};
    om_error error = om_try(self->ctx, make_feed, &job);
    if (error != OM_OK)
        om_fail(self->ctx, error, "cannot give %s the model's inputs: %s", self->label,
                om_ctx_message(self->ctx));
    return om_session_run(self->session, self->ctx, job.feed, self->reference->interface.outputs);
}

static void run_on_data(const adoption *self) {
    om_verifier *verifier = self->verifier;
    const char *disputed = NULL;
    for (om_data_set *set = verifier->sets.items; set < verifier->sets.items + verifier->sets.count;
         set++) {
        om_attempt attempt = run_reference(self, set);
        if (attempt.ending != OM_DONE)
            om_fail(self->ctx, OM_ERROR_USAGE, "%s does not run on %s: %s", self->label, set->name,
                    attempt.message);
        if (!expect(self, set, attempt.outputs) && !disputed)
            disputed = set->name;
    }
    if (disputed)
        OM_PUSH(self->ctx, verifier->notes,
                om_format(self->ctx,
                          "the reference itself does not give the outputs in %s; the model was "
                          "compared with the reference",
                          disputed));
}

static size_t fixed_sizes(om_ports inputs) {
    size_t count = 0;
    for (size_t i = 0; i < inputs.count; i++)
        for (int32_t axis = 0; !inputs.items[i].has_default && axis < inputs.items[i].rank; axis++)
            count += inputs.items[i].dims[axis].has_size;
    return count;
}

// `partners` leads from the model's inputs to those that the trial names; NULL if they are the
// same.
static om_data_set set_of_trial(const adoption *self, om_trial trial, const size_t *partners) {
    om_ctx *ctx = self->ctx;
    const om_interface *ours = &self->verifier->interface;
    om_data_set set = om_data_set_new(
        ctx, om_format(ctx, "made-up %s", om_inputs_describe(ctx, trial.inputs)), ours);
    for (size_t k = 0; k < trial.inputs.count; k++) {
        om_named_datum input = trial.inputs.items[k];
        size_t index =
            om_port_find((partners ? &self->reference->interface : ours)->inputs, input.name);
        for (size_t i = 0; i < ours->inputs.count; i++)
            if ((partners ? partners[i] : i) == index)
                set.inputs[i] =
                    om_data_fit(ctx, &ours->inputs.items[i], input.datum, &(om_notes){0});
    }
    return set;
}

// NULL for what may mean something, such as a mask of ones, a size or a factor.
static const om_datum *widened(om_ctx *ctx, om_random *random, const om_datum *datum) {
    if (!datum || datum->kind != OM_DATUM_TENSOR || !om_elem_is_number(datum->elem) ||
        om_type_kind(datum->elem) != OM_KIND_FLOATING)
        return NULL;
    size_t at = 0;
    while (at < datum->count && om_datum_real(datum, at) >= 0)
        at++;
    if (at == datum->count)
        return NULL;
    om_datum *wide = om_datum_tensor(ctx, datum->elem, datum->rank, datum->dims);
    om_random_fill(ctx, random, wide, (om_range){-WIDE, WIDE});
    return wide;
}

// Values in [-1, 1] reach no limit of a Clip, and normalized images go beyond them.
static void add_wide_set(const adoption *self) {
    om_verifier *verifier = self->verifier;
    om_data_set last = verifier->sets.items[verifier->sets.count - 1];
    om_data_set set =
        om_data_set_new(self->ctx, om_format(self->ctx, "%s with values up to %d", last.name, WIDE),
                        &verifier->interface);
    om_random random = 1;
    bool is_new = false;
    for (size_t i = 0; i < verifier->interface.inputs.count; i++) {
        const om_datum *wide = widened(self->ctx, &random, last.inputs[i]);
        set.inputs[i] = wide ? wide : last.inputs[i];
        is_new |= wide != NULL;
    }
    if (!is_new)
        return;
    om_attempt attempt = run_reference(self, &set);
    if (attempt.ending == OM_DONE && expect(self, &set, attempt.outputs))
        OM_PUSH(self->ctx, verifier->sets, set);
}

// The inputs are made for the model that fixes more of their sizes.
static void make_up_data(const adoption *self, om_model *model) {
    om_verifier *verifier = self->verifier;
    om_reference *reference = self->reference;
    om_session *own = NULL;
    if (fixed_sizes(verifier->interface.inputs) > fixed_sizes(reference->interface.inputs))
        own = om_session_new(verifier->runtime, model, 0);
    bool loads = own && om_session_load(own, self->ctx, true).ending == OM_DONE;
    om_verdict trials = {0};
    om_run_trials(own ? own : self->session, own ? model : reference->model, verifier->options,
                  &trials);
    const char *failure = own ? NULL : trials.failure;
    for (size_t i = 0; i < trials.made_up.count; i++) {
        om_trial trial = trials.made_up.items[i];
        if (!trial.outputs && (trials.trials || !own))
            continue;
        om_data_set set = set_of_trial(self, trial, own ? NULL : reference->inputs);
        om_attempt attempt =
            own ? run_reference(self, &set) : (om_attempt){OM_DONE, .outputs = trial.outputs};
        if (attempt.ending == OM_DONE && expect(self, &set, attempt.outputs))
            OM_PUSH(self->ctx, verifier->sets, set);
        failure = failure ? failure : attempt.message;
    }
    if (!verifier->sets.count && (loads || !own))
        om_fail(self->ctx, OM_ERROR_USAGE,
                "%s does not run on made-up inputs%s%s; give some with --data, or sizes with --dim",
                self->label, failure ? ": " : "", failure ? failure : "");
    if (verifier->sets.count)
        add_wide_set(self);
    OM_PUSH(self->ctx, verifier->notes,
            "the inputs were made up; real ones, given with --data, show more");
}

void om_adopt_reference(om_verifier *verifier, om_model *model, om_model *other) {
    om_ctx *ctx = verifier->ctx;
    om_reference *reference = verifier->reference = OM_NEW(ctx, om_reference);
    *reference = (om_reference){other, .interface = om_interface_of(ctx, other)};
    adoption self = {ctx, verifier, reference,
                     .label = other->file->path ? other->file->path : "the reference"};
    pair_interfaces(&self);
    reference->runtime = om_runtime_open(ctx, verifier->options, other);
    self.session = om_session_new(reference->runtime, other, 0);
    om_attempt loaded = om_session_load(self.session, ctx, true);
    if (loaded.ending != OM_DONE)
        om_fail(ctx, OM_ERROR_USAGE, "%s does not load, so it cannot be the reference: %s",
                self.label, loaded.message);
    if (verifier->sets.count)
        run_on_data(&self);
    else
        make_up_data(&self, model);
    om_runtime_rest(reference->runtime);
}
