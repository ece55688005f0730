#include "search/sizes.h"

#include "data/size_laws.h"
#include "repair/frozen/frozen.h"
#include "repair/passes.h"
#include "verify/compare.h"

#include <inttypes.h>

enum { MOST_RIVALS = 24 };

typedef struct proof {
    om_ctx *ctx;
    om_verifier *verifier;
    const om_thawed_axis *batch;
    om_ports outputs;
    int64_t rows;
    om_named_data joined;
    int *input_axes;            // where each input has the batch, or -1
    const om_datum ***by_parts; // the frozen model's outputs for each part of the batch
    size_t parts;
} proof;

// `count` entries of an axis, which may hold several for each row; they wrap around at its end.
static const om_datum *cut(om_ctx *ctx, const om_datum *whole, int axis, int64_t first,
                           int64_t count) {
    om_datum *part = om_datum_tensor(ctx, whole->elem, whole->rank, whole->dims);
    int64_t *dims = om_copy(ctx, whole->dims, whole->rank, sizeof *dims), size = dims[axis];
    size_t inner = om_datum_width(whole), outer = 1;
    for (size_t i = 0; i < whole->rank; i++)
        *((int)i < axis ? &outer : &inner) *= (int)i == axis ? 1 : (size_t)dims[i];
    dims[axis] = count;
    part->dims = dims;
    part->count = whole->count / (size_t)size * (size_t)count;
    char *bytes = OM_ARRAY(ctx, char, outer *(size_t)count *inner);
    part->bytes = bytes;
    for (size_t i = 0; i < outer; i++)
        for (int64_t j = 0; j < count; j++, bytes += inner)
            memcpy(bytes, whole->bytes + (i * (size_t)size + (size_t)((first + j) % size)) * inner,
                   inner);
    return part;
}

static bool can_cut(const om_datum *datum) {
    return datum->kind == OM_DATUM_TENSOR && datum->count && om_datum_width(datum) &&
           datum->elem != OM_STRING;
}

// Rows that are all alike would hide one row's mask being used for all. Row i loses i entries.
static const om_datum *pad_rows(om_ctx *ctx, const om_datum *mask) {
    om_datum *padded = om_copy(ctx, mask, 1, sizeof *mask);
    size_t width = om_datum_width(mask), length = (size_t)mask->dims[mask->rank - 1];
    size_t per_row = mask->count / (size_t)mask->dims[0];
    char *bytes = om_copy(ctx, mask->bytes, mask->count, width);
    for (size_t i = 0; i < mask->count; i++)
        if (i % length && length - i % length <= i / per_row)
            memset(bytes + i * width, 0, width);
    padded->bytes = bytes;
    return padded;
}

static bool make_joined(proof *self, const om_run *run, om_filling filling) {
    om_options options = *run->options;
    options.dims.items =
        om_copy(self->ctx, options.dims.items, options.dims.count, sizeof *options.dims.items);
    options.dims.capacity = options.dims.count;
    for (size_t i = 0; i < run->thawed->axes.count; i++) {
        const om_thawed_axis *axis = &run->thawed->axes.items[i];
        const char *name = axis->source.name.len
                               ? om_cstr(self->ctx, axis->source.name)
                               : om_format(self->ctx, "axis %d", axis->source.axis);
        OM_PUSH(self->ctx, options.dims,
                ((om_pinned_dim){name, axis == self->batch ? self->rows : axis->traced}));
    }
    om_ports ports = om_interface_of(self->ctx, run->model).inputs;
    om_input_maker maker = om_input_maker_new(self->ctx, ports, &options);
    maker.laws = om_size_laws_of(self->ctx, run->model, run->options);
    if (!om_make_inputs(&maker, self->ctx, (om_recipe){2, 8, 0, 2, false}, filling, &self->joined))
        return false;
    self->input_axes = OM_ARRAY(self->ctx, int, self->joined.count);
    const om_dim_source *source = &self->batch->source;
    for (size_t i = 0; i < self->joined.count; i++) {
        om_named_datum *input = &self->joined.items[i];
        const om_port *port = &ports.items[om_port_find(ports, input->name)];
        self->input_axes[i] = -1;
        for (int j = 0; j < port->rank; j++) {
            if (port->dims[j].has_size || !om_str_eq(port->dims[j].name, source->name) ||
                (!source->name.len && j != source->axis))
                continue;
            if (self->input_axes[i] >= 0 || !can_cut(input->datum))
                return false;
            self->input_axes[i] = j;
        }
        if (self->input_axes[i] == 0 && port->rank > 1 &&
            om_str_find(input->name, "mask") != SIZE_MAX)
            input->datum = pad_rows(self->ctx, input->datum);
    }
    return true;
}

static const om_datum **run_once(proof *self, om_session *session, om_named_data inputs) {
    om_attempt attempt = om_session_run(session, self->ctx, inputs, self->outputs);
    return attempt.ending == OM_DONE ? attempt.outputs : NULL;
}

static om_session *load(proof *self, om_model *model) {
    om_session *session = om_session_new(self->verifier->runtime, model, 0);
    return om_session_load(session, self->ctx, true).ending == OM_DONE ? session : NULL;
}

static om_named_data part_of_batch(proof *self, size_t part) {
    om_named_data inputs = {0};
    for (size_t i = 0; i < self->joined.count; i++) {
        om_named_datum input = self->joined.items[i];
        if (self->input_axes[i] >= 0)
            input.datum = cut(self->ctx, input.datum, self->input_axes[i],
                              (int64_t)part * self->batch->traced, self->batch->traced);
        OM_PUSH(self->ctx, inputs, input);
    }
    return inputs;
}

static bool is_same(const proof *self, const om_datum *got, const om_datum *expected) {
    om_comparer comparer = {self->ctx, self->verifier->options, "", .finite_only = true,
                            .precision = self->verifier->precision};
    om_comparison result = {0};
    om_compare(&comparer, got, expected, &result);
    return result.mismatch == OM_SAME;
}

// Runs the model that has every repair but this one. False unless its parts give different results.
static bool run_frozen(proof *self, const om_file *file, const om_run *run) {
    om_options *options = om_copy(self->ctx, run->options, 1, sizeof *options);
    options->dynamic.count = options->ignored.count = options->ignored.capacity = 0;
    for (size_t i = 0; i < run->options->ignored.count; i++)
        OM_PUSH(self->ctx, options->ignored, run->options->ignored.items[i]);
    OM_PUSH(self->ctx, options->ignored, om_code_about(OM_CODE_FROZEN_SIZE)->name);
    om_session *session =
        load(self, om_run_passes(self->ctx, file, options, run->choices, false)->model);
    self->by_parts = OM_ARRAY(self->ctx, const om_datum **, self->parts);
    for (int filling = 0; session && filling < OM_FILL_COUNT; filling++) {
        bool ran = make_joined(self, run, (om_filling)filling), differ = false;
        for (size_t i = 0; ran && i < self->parts; i++)
            ran = (self->by_parts[i] = run_once(self, session, part_of_batch(self, i))) != NULL;
        for (size_t i = 0; ran && i < self->outputs.count; i++)
            differ |= !is_same(self, self->by_parts[0][i], self->by_parts[1][i]);
        if (differ)
            return true;
    }
    return false;
}

// An output has the rows along the one axis that has grown with them, or does not depend on them.
static bool output_matches(const proof *self, size_t index, const om_datum *whole) {
    const om_datum *first = self->by_parts[0][index];
    int64_t traced = self->batch->traced;
    int axis = -1;
    for (size_t i = 0; can_cut(whole) && first->rank == whole->rank && i < whole->rank; i++)
        if (whole->dims[i] * traced == first->dims[i] * self->rows)
            axis = (int)i;
    for (size_t i = 0; i < self->parts; i++) {
        const om_datum *got = whole, *expected = self->by_parts[i][index];
        if (axis >= 0) {
            // The last part is a single row, filled up with others.
            int64_t count = first->dims[axis] / (i + 1 < self->parts ? 1 : traced);
            if (!can_cut(expected) || expected->rank != whole->rank)
                return false;
            got = cut(self->ctx, whole, axis, (int64_t)i * first->dims[axis], count);
            expected = cut(self->ctx, expected, axis, 0, count);
        }
        if (!is_same(self, got, expected))
            return false;
    }
    return true;
}

static bool rows_match(proof *self, om_run *run) {
    om_session *session = om_run_unfixed(run) || !run->thawed ? NULL : load(self, run->model);
    const om_datum **outputs = session ? run_once(self, session, self->joined) : NULL;
    for (size_t i = 0; outputs && i < self->outputs.count; i++)
        if (!output_matches(self, i, outputs[i]))
            return false;
    return outputs != NULL;
}

// The user's choices and one more, under which the rows match; else none.
static om_choices find_rival(proof *self, const om_file *file, const om_run *run) {
    const om_run *open = om_run_passes(self->ctx, file, run->options, run->choices, true);
    int tried = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; open->thawed && i < open->alternatives.count && tried < MOST_RIVALS;
             i++) {
            const om_alternative *other = open->alternatives.items[i];
            if (other->fault != open->thawed->fault || other->applied || other->listed != !pass ||
                om_is_settled(run, other->choice.place))
                continue;
            tried++;
            om_choices choices = {0};
            for (size_t k = 0; k < run->choices.count; k++)
                OM_PUSH(run->ctx, choices, run->choices.items[k]);
            OM_PUSH(run->ctx, choices, other->choice);
            om_ctx *scratch = om_ctx_child(self->ctx);
            bool found =
                rows_match(self, om_run_passes(scratch, file, run->options, choices, true));
            om_ctx_free(scratch);
            if (found)
                return choices;
        }
    }
    return (om_choices){0};
}

static const om_thawed_axis *only_batch(const om_thawed *thawed) {
    const om_thawed_axis *found = NULL;
    for (size_t i = 0; thawed && thawed->fault->fixed && i < thawed->axes.count; i++) {
        if (thawed->axes.items[i].batch && found)
            return NULL;
        found = thawed->axes.items[i].batch ? &thawed->axes.items[i] : found;
    }
    return found;
}

static void record_proof(const proof *self, om_run *run) {
    om_fault *fault = run->thawed->fault;
    bool whole = run->thawed->axes.count == 1;
    om_fault_note(run, fault, "a batch of %" PRId64 " gives, row by row, what the original gives%s",
                  self->rows, whole ? "" : "; the other axes need --data at other sizes");
    if (whole) {
        fault->grade = OM_VERIFIED;
        fault->alternatives.count = 0;
    }
}

om_run *om_prove_rows(om_verifier *verifier, const om_file *file, om_run *run) {
    const om_thawed_axis *batch = only_batch(run->thawed);
    if (!batch || om_run_unfixed(run))
        return run;
    // No multiple of the example's batch, at which a wrong reading may be right.
    proof self = {om_ctx_child(run->ctx),        verifier,  batch, verifier->interface.outputs,
                  .rows = 2 * batch->traced + 1, .parts = 3};
    om_fault *fault = run->thawed->fault;
    if (!run_frozen(&self, file, run)) {
        om_fault_note(run, fault,
                      "made-up inputs could not compare its rows with the original's; use --data");
    } else if (rows_match(&self, run)) {
        record_proof(&self, run);
    } else {
        om_choices rival = find_rival(&self, file, run);
        if (rival.count) {
            run = om_mend_further(run->ctx, file, run->options, rival);
            record_proof(&self, run);
        } else if (om_is_named_batch(batch->source.name)) {
            om_fault_note(run, fault,
                          "a batch of %" PRId64 " does NOT give, row by row, what the original "
                          "gives: the repair is wrong, unless the model mixes its rows on purpose; "
                          "--data tells which",
                          self.rows);
            fault->grade = OM_GUESS;
            fault->fixed = false;
            fault->repair = NULL;
        } else {
            om_fault_note(run, fault,
                          "entries along %s affect each other, so only --data can test the repair",
                          batch->label);
        }
    }
    om_runtime_rest(verifier->runtime);
    om_ctx_free(self.ctx);
    return run;
}
