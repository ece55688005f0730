#include "verify/trials.h"

#include "data/size_laws.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

// The first few are always tried, and the rest until enough have run.
enum { ALWAYS_TRIED = 3, ENOUGH_RUNS = 3 };
static const om_recipe RECIPES[] = {
    {1, 8, 0, 2, false},  {2, 7, 2, 2, false},   {3, 13, 0, 1, false}, {2, 5, 0, 3, true},
    {1, 32, 0, 4, false}, {2, 64, 0, 3, false},  {1, 1, 0, 0, false},  {4, 4, 0, 2, false},
    {6, 12, 0, 1, false}, {1, 224, 0, 4, false}, {1, 1, 0, 1, true},   {1, 512, 0, 2, false},
};

enum { MOST_GUESSES = 80, MOST_CLUES = 12, LARGEST_CLUE = 1 << 16 };

typedef struct trials {
    om_ctx *ctx;
    om_session *session;
    om_verdict *verdict;
    const om_graph *graph;
    om_ports outputs;
    om_input_maker maker;
    om_filling filling; // the one that has worked, once one has
    om_map tried;       // shapes and fillings
    om_map failures;    // the places where guesses have failed
    size_t runs, guesses;
    om_attempt first, last;          // failures
    const char *first_shapes;        // the inputs of `first`
    const char *fault;               // a failure at sizes that the model should take
    OM_VEC(const char *) refused_at; // shapes that ran with no filling
    size_t *nan_runs;                // for each output
    bool timed_out;
} trials;

static bool is_new(om_ctx *ctx, om_map *seen, om_str key) {
    void **slot = om_map_slot(ctx, seen, key);
    bool was_new = !*slot;
    *slot = seen;
    return was_new;
}

static void note_failure(trials *self, om_attempt attempt, const char *shapes) {
    self->last = (om_attempt){attempt.ending, om_format(self->ctx, "%s", attempt.message), NULL};
    self->timed_out = attempt.ending == OM_TIMED_OUT;
    if (self->first.message)
        return;
    self->first = self->last;
    self->first_shapes = shapes;
}

static bool holds_nan(const om_datum *datum) {
    bool floating = datum->kind == OM_DATUM_TENSOR && om_type_kind(datum->elem) == OM_KIND_FLOATING;
    for (size_t i = 0; floating && i < datum->count; i++)
        if (isnan(om_datum_real(datum, i)))
            return true;
    return false;
}

// Returns the shapes if the model was given them, and did not run.
static const char *attempt(trials *self, om_recipe recipe, om_filling filling) {
    om_ctx *scratch = om_ctx_child(self->ctx);
    om_named_data inputs;
    const char *shapes = NULL;
    if (!self->timed_out && om_make_inputs(&self->maker, scratch, recipe, filling, &inputs))
        shapes = om_inputs_describe(self->ctx, inputs);
    om_text key = {.ctx = self->ctx};
    om_text_printf(&key, "%d", (int)filling);
    for (size_t i = 0; shapes && i < inputs.count; i++)
        om_text_printf(&key, " %s", om_datum_describe(scratch, inputs.items[i].datum));
    if (shapes && !is_new(self->ctx, &self->tried, (om_str){key.bytes, key.len}))
        shapes = NULL;
    bool kept = false;
    if (shapes) {
        om_attempt attempt = om_session_run(self->session, scratch, inputs, self->outputs);
        kept = attempt.ending == OM_DONE || !self->first.message;
        if (kept)
            OM_PUSH(self->ctx, self->verdict->made_up,
                    ((om_trial){inputs, attempt.ending == OM_DONE ? attempt.outputs : NULL}));
        if (attempt.ending == OM_DONE) {
            self->runs++;
            self->filling = filling;
            for (size_t i = 0; i < self->outputs.count; i++)
                self->nan_runs[i] += holds_nan(attempt.outputs[i]);
            shapes = NULL;
        } else {
            note_failure(self, attempt, shapes);
        }
    }
    if (!kept)
        om_ctx_free(scratch);
    return shapes;
}

static void try_recipes(trials *self) {
    self->refused_at.count = 0;
    for (size_t i = 0; i < OM_COUNT(RECIPES) && (i < ALWAYS_TRIED || self->runs < ENOUGH_RUNS);
         i++) {
        size_t before = self->runs;
        const char *refused = NULL;
        int first = (int)self->filling;
        for (int k = 0; k < OM_FILL_COUNT && self->runs == before && (!k || refused); k++)
            refused = attempt(self, RECIPES[i], (om_filling)((first + k) % OM_FILL_COUNT));
        if (refused)
            OM_PUSH(self->ctx, self->refused_at, refused);
        if (refused && !self->fault && self->last.ending == OM_REFUSED &&
            om_failure_is_fault(&self->maker, self->last.message))
            self->fault = om_format(self->ctx, "with %s: %s", refused, self->last.message);
    }
}

// The runtime's messages name the failing node, then give the details.
static om_str failure_place(const char *message) {
    const char *details = strstr(message, "Status Message:");
    return (om_str){message, details ? (size_t)(details - message) : 0};
}

typedef struct clues {
    int64_t sizes[MOST_CLUES];
    size_t count;
} clues;

static void add_clue(clues *found, int64_t size) {
    bool useful = size > 1 && size <= LARGEST_CLUE && size != RECIPES[0].inner;
    for (size_t i = 0; i < found->count; i++)
        useful &= found->sizes[i] != size;
    if (useful && found->count < MOST_CLUES)
        found->sizes[found->count++] = size;
}

// The sizes that a message mentions, and their doubles, since a stride may lie in between. For a
// message without any, the sizes of the weights.
static clues gather_clues(const trials *self, const char *message) {
    clues found = {0};
    const char *details = message + failure_place(message).len;
    for (const char *at = details; *at; at++) {
        if (at == details || !isdigit((unsigned char)*at) || !strchr(" {[(,=", at[-1]))
            continue;
        int64_t size = strtoll(at, NULL, 10);
        if (size > 1 && size != RECIPES[0].inner && size <= LARGEST_CLUE) {
            add_clue(&found, size);
            add_clue(&found, 2 * size);
        }
    }
    om_values weights = found.count ? (om_values){0} : self->graph->initializers;
    for (size_t i = 0; i < weights.count; i++) {
        const om_tensor *tensor = weights.items[i]->initializer;
        for (int32_t axis = 0; tensor && tensor->rank == 2 && axis < 2; axis++)
            add_clue(&found, tensor->dims[axis]);
    }
    return found;
}

// Exporters often call a dimension dynamic that the weights fix. The refusal then names the size
// that is wanted, so pin that, and go on wherever the model gets to another node.
static bool guess_sizes(trials *self, const char *message) {
    clues found = gather_clues(self, message);
    if (!is_new(self->ctx, &self->failures, failure_place(message)))
        return false;
    for (size_t i = self->maker.dims.count; i-- > 0;) {
        om_free_dim *dim = self->maker.dims.items[i];
        for (size_t k = 0; dim->pinned < 0 && k < found.count && self->guesses < MOST_GUESSES;
             k++) {
            self->guesses++;
            dim->pinned = found.sizes[k];
            bool refused = attempt(self, RECIPES[0], OM_FILL_MIXED) != NULL;
            if (self->runs || (refused && guess_sizes(self, self->last.message)))
                return true;
            dim->pinned = -1;
        }
    }
    return false;
}

static void add_note(trials *self, om_verdict *verdict, const char *note) {
    OM_PUSH(self->ctx, verdict->notes, note);
}

static void note_nan(trials *self, om_verdict *verdict) {
    for (size_t i = 0; i < self->outputs.count; i++) {
        if (!self->nan_runs[i])
            continue;
        add_note(self, verdict,
                 om_format(self->ctx, "output '%.*s' held NaN on %zu of %zu made-up inputs",
                           OM_S(self->outputs.items[i].name), self->nan_runs[i], self->runs));
        return;
    }
}

static void conclude(trials *self, om_verdict *verdict) {
    verdict->trials = self->runs;
    if (self->fault && (self->runs || om_laws_are_frozen(self->maker.laws))) {
        verdict->runs = OM_FAILS;
        verdict->failure = self->fault;
        add_note(self, verdict,
                 om_laws_are_frozen(self->maker.laws)
                     ? "the file holds a size of the example as a constant: check shows where"
                     : "these made-up sizes obey all that the model's operators need of them");
    } else if (self->runs) {
        verdict->runs = OM_HOLDS;
        note_nan(self, verdict);
        size_t refused = self->refused_at.count;
        if (refused)
            add_note(self, verdict,
                     om_format(self->ctx,
                               "it did not run at %zu other made-up size%s, such as %s; that is a "
                               "fault only if the model should take them",
                               refused, refused == 1 ? "" : "s", self->refused_at.items[0]));
    } else if (self->first.message) {
        verdict->runs = OM_FAILS;
        verdict->failure =
            om_format(self->ctx, "with %s: %s", self->first_shapes, self->first.message);
        add_note(
            self, verdict,
            "the inputs were made up; if the model needs particular sizes or values, give them "
            "with --dim or --data");
    } else {
        add_note(self, verdict,
                 "its inputs are too large, or of a type that cannot be made up: give them with "
                 "--data");
    }
}

om_ending om_run_trials(om_session *session, const om_model *model, const om_options *options,
                        om_verdict *verdict) {
    om_ctx *ctx = model->ctx;
    // Not the verifier's interface: a repair may have declared an input's missing type or shape.
    om_interface interface = om_interface_of(ctx, model);
    trials self = {ctx,
                   session,
                   verdict,
                   model->graph,
                   interface.outputs,
                   .maker = om_input_maker_new(ctx, interface.inputs, options),
                   .nan_runs = OM_ARRAY(ctx, size_t, interface.outputs.count)};
    if (self.maker.dims.count)
        self.maker.laws = om_size_laws_of(ctx, model, options);
    try_recipes(&self);
    if (!self.runs && self.first.ending == OM_REFUSED && guess_sizes(&self, self.first.message))
        try_recipes(&self);
    conclude(&self, verdict);
    return self.timed_out ? OM_TIMED_OUT : self.runs ? OM_DONE : self.first.ending;
}
