#include "search/search.h"

#include "base/os_process.h"
#include "diff/diff.h"
#include "diff/quantized.h"
#include "half/half.h"
#include "repair/passes.h"
#include "search/sizes.h"
#include "verify/verify.h"

#include <ctype.h>

enum {
    MOST_CANDIDATES = 500,
    MOST_RIVALS = 64,
    MOST_QUEUED = 20000,
    // Above every unlikeliness that a pass states: a Cast on the output hides a cause, and fixes
    // none.
    OUTPUT_CAST_UNLIKELINESS = 7,
};
// The search ends after this many seconds, or twenty times what the first repair took to verify.
static const double LEAST_SECONDS = 25;

typedef struct candidate {
    om_choices choices; // beside the user's
    int unlikeliness;
    double parent_distance;
    bool tried;
    bool wholesale; // it gives one answer at many alike places
} candidate;

typedef struct search {
    om_ctx *ctx;
    const om_file *file;
    om_options options; // without --strict, which has its say once the data has had its own
    om_verifier *verifier;
    om_choices fixed; // by the user
    OM_VEC(candidate) queue;
    om_map queued;
    size_t tried;
    double deadline;
    bool is_broken;
    bool compares; // the data has outputs
} search;

// How far a verdict is from a match, in steps that a right choice for one fault can show.
static double distance_of(const om_verdict *verdict) {
    static const double BY_MISMATCH[] = {0, 1, 2, 4};
    if (!verdict || verdict->runs != OM_HOLDS)
        return verdict && verdict->loads == OM_HOLDS ? 1e6 : 2e6;
    double distance = 0;
    for (size_t i = 0; i < verdict->outputs.count; i++) {
        const om_comparison *output = &verdict->outputs.items[i];
        distance += BY_MISMATCH[output->mismatch];
        if (output->mismatch == OM_DIFFERENT_VALUES)
            distance += 1 - 1 / (1 + output->largest_error);
    }
    return distance;
}

static bool has_place(om_choices choices, uint64_t place) {
    for (size_t i = 0; i < choices.count; i++)
        if (choices.items[i].place == place)
            return true;
    return false;
}

// `choices`, with `choice` in place of any other there.
static om_choices with(om_ctx *ctx, om_choices choices, om_choice choice) {
    om_choices result = {0};
    for (size_t i = 0; i < choices.count; i++)
        if (choices.items[i].place != choice.place)
            OM_PUSH(ctx, result, choices.items[i]);
    OM_PUSH(ctx, result, choice);
    return result;
}

static void enqueue(search *s, candidate next) {
    uint64_t key = 0;
    for (size_t i = 0; i < next.choices.count; i++)
        key += om_hash_mix(next.choices.items[i].place, (uint64_t)next.choices.items[i].option);
    void **slot = om_map_slot_id(s->ctx, &s->queued, key);
    if (!*slot)
        OM_PUSH(s->ctx, s->queue, next);
    *slot = s;
}

// Layers repeat, and with them a question and its answer. Names differ from layer to layer, and the
// program that an answer stands for does not.
static uint64_t likeness(const om_alternative *other) {
    uint64_t key = om_hash_mix(other->fault ? other->fault->code + 1U : 0,
                               (uint64_t)other->choice.option << 16);
    key = om_hash_mix(key, other->node ? om_hash(other->node->op_type) : 0);
    for (const char *at = other->source; at && *at; at++)
        key = isdigit((unsigned char)*at) ? key : om_hash_mix(key, (unsigned char)*at);
    return key;
}

static bool is_open(const search *s, candidate parent, const om_alternative *other) {
    return !other->applied && !has_place(s->fixed, other->choice.place) &&
           !has_place(parent.choices, other->choice.place);
}

// `next` is what the candidates share, but for their own choices.
static void enqueue_wholesale(search *s, candidate next, const om_run *run) {
    om_map groups = {0};
    OM_VEC(candidate *) in_order = {0};
    for (size_t i = 0; i < run->alternatives.count; i++) {
        const om_alternative *other = run->alternatives.items[i];
        if (!other->fault || !is_open(s, next, other))
            continue;
        void **slot = om_map_slot_id(run->ctx, &groups, likeness(other));
        if (!*slot) {
            candidate *group = *slot = om_copy(run->ctx, &next, 1, sizeof next);
            group->choices = with(s->ctx, next.choices, other->choice);
            group->unlikeliness += other->unlikeliness;
            OM_PUSH(run->ctx, in_order, group);
        } else if (!has_place(((candidate *)*slot)->choices, other->choice.place)) {
            OM_PUSH(s->ctx, ((candidate *)*slot)->choices, other->choice);
            ((candidate *)*slot)->wholesale = true;
        }
    }
    for (size_t i = 0; i < in_order.count; i++)
        if (in_order.items[i]->wholesale && s->queue.count < MOST_QUEUED)
            enqueue(s, *in_order.items[i]);
}

static void expand(search *s, candidate parent, const om_run *run) {
    double distance = distance_of(run->verdict);
    // What came closer is taken as settled, so that independent faults add up instead of
    // multiplying.
    int unlikeliness =
        distance < parent.parent_distance - 1e-3 ? parent.unlikeliness / 2 : parent.unlikeliness;
    candidate shared = {parent.choices, unlikeliness + (parent.choices.count > 0),
                        .parent_distance = distance};
    enqueue_wholesale(s, shared, run);
    for (size_t i = 0; i < run->alternatives.count && s->queue.count < MOST_QUEUED; i++) {
        const om_alternative *other = run->alternatives.items[i];
        if (is_open(s, parent, other))
            enqueue(s, (candidate){with(s->ctx, parent.choices, other->choice),
                                   shared.unlikeliness + other->unlikeliness,
                                   .parent_distance = distance});
    }
    om_choices cast = parent.choices;
    for (size_t i = 0; s->is_broken && run->verdict && i < run->verdict->outputs.count; i++) {
        const om_comparison *output = &run->verdict->outputs.items[i];
        if (output->got != output->expected && !output->saved_as &&
            om_type_is_tensor(output->expected))
            cast = with(s->ctx, cast,
                        (om_choice){om_output_place(output->output), (int)output->expected});
    }
    enqueue(s, (candidate){cast, parent.unlikeliness + OUTPUT_CAST_UNLIKELINESS,
                           .parent_distance = distance});
}

static candidate *likeliest_untried(const search *s) {
    candidate *best = NULL;
    for (size_t i = 0; i < s->queue.count; i++) {
        candidate *next = &s->queue.items[i];
        if (!next->tried && (!best || next->unlikeliness < best->unlikeliness ||
                             (next->unlikeliness == best->unlikeliness &&
                              next->parent_distance < best->parent_distance)))
            best = next;
    }
    return best;
}

// Data without outputs asks no more than that the model runs.
static bool matches(const om_run *run) {
    return run->verdict && run->verdict->runs == OM_HOLDS && run->verdict->matches != OM_FAILS;
}

// The run lives in a context of its own; its verdict is NULL if faults are left.
static om_run *attempt(search *s, om_choices choices) {
    if (s->options.progress)
        s->options.progress(s->options.progress_user,
                            om_format(s->ctx, "trying repair %zu", s->tried + 1));
    s->tried++;
    for (size_t i = 0; i < s->fixed.count; i++)
        choices = with(s->ctx, choices, s->fixed.items[i]);
    om_run *run = om_run_passes(om_ctx_child(s->ctx), s->file, &s->options, choices, true);
    if (om_run_unfixed(run) == 0)
        run->verdict = om_verify(s->verifier, run->model);
    return run;
}

static bool has_budget(const search *s, size_t most) {
    return s->tried < most && om_os_clock() < s->deadline;
}

static bool fails_only_when_run(const om_run *run) {
    for (size_t i = 0; i < run->faults.count; i++)
        if (!run->faults.items[i]->fixed && run->faults.items[i]->rejected_by != OM_BY_RUN)
            return false;
    return true;
}

// The first candidate that matches, as `winner` and its run; or NULL.
static om_run *find_match(search *s, candidate *winner) {
    enqueue(s, (candidate){0});
    for (candidate *next = likeliest_untried(s); next && has_budget(s, MOST_CANDIDATES);
         next = likeliest_untried(s)) {
        next->tried = true;
        *winner = *next;
        double start = om_os_clock();
        om_run *run = attempt(s, winner->choices);
        if (s->tried == 1 && 20 * (om_os_clock() - start) > LEAST_SECONDS)
            s->deadline = start + 20 * (om_os_clock() - start);
        if (matches(run))
            return run;
        // No choice of types repairs a cycle or an unknown operator.
        if (run->verdict || winner->choices.count || fails_only_when_run(run))
            expand(s, *winner, run);
        om_ctx_free(run->ctx);
    }
    return NULL;
}

// One answer for all places may be more than the data asks for. Takes back what it does not need.
static om_run *pare_down(search *s, om_run *match, candidate *winner) {
    for (size_t i = winner->choices.count; i-- > 0 && has_budget(s, MOST_CANDIDATES);) {
        om_choices fewer = {0};
        for (size_t k = 0; k < winner->choices.count; k++)
            if (k != i)
                OM_PUSH(s->ctx, fewer, winner->choices.items[k]);
        om_run *run = attempt(s, fewer), *loser = matches(run) ? match : run;
        if (loser == match) {
            match = run;
            winner->choices = fewer;
        }
        om_ctx_free(loser->ctx);
    }
    return match;
}

static size_t outputs_saved_otherwise(const om_verdict *verdict) {
    size_t count = 0;
    for (size_t i = 0; i < verdict->outputs.count; i++)
        count += verdict->outputs.items[i].saved_as != 0;
    return count;
}

// Why the data does not rule out `choices`, or NULL if it does or they mean the same.
static const char *doubt_from(search *s, om_run *winner, om_choices choices) {
    if (!has_budget(s, MOST_CANDIDATES + MOST_RIVALS))
        return "the search ended before it had tried every alternative";
    om_run *rival = attempt(s, choices);
    // The data's own float types count against a rival that lacks them.
    bool is_as_good = matches(rival) && outputs_saved_otherwise(rival->verdict) <=
                                            outputs_saved_otherwise(winner->verdict);
    const char *input =
        is_as_good ? om_verify_separate(s->verifier, winner->model, rival->model) : NULL;
    const char *doubt =
        input ? om_format(s->ctx,
                          "another repair matches the data too; data with %s would tell them apart",
                          input)
              : NULL;
    om_ctx_free(rival->ctx);
    return doubt;
}

// Fills `doubts`, by place, and returns the winner's choices with every question that is now
// closed.
static om_choices weigh_rivals(search *s, om_run *run, candidate winner, om_map *doubts) {
    om_choices settled = winner.choices;
    for (size_t i = 0; i < run->alternatives.count; i++) {
        const om_alternative *other = run->alternatives.items[i];
        uint64_t place = other->choice.place;
        if (!other->listed || other->applied || has_place(s->fixed, place) ||
            om_map_get_id(doubts, place))
            continue;
        const char *doubt = doubt_from(s, run, with(s->ctx, winner.choices, other->choice));
        *om_map_slot_id(s->ctx, doubts, place) = (void *)doubt;
    }
    for (size_t i = 0; i < run->alternatives.count; i++) {
        const om_alternative *own = run->alternatives.items[i];
        if (own->listed && own->applied && !om_map_get_id(doubts, own->choice.place))
            OM_PUSH(s->ctx, settled, own->choice);
    }
    // Had the queue been in another order, any candidate as likely could have won.
    const char *doubt = NULL;
    for (size_t i = 0, asked = 0; winner.choices.count && i < s->queue.count && !doubt; i++)
        if (!s->queue.items[i].tried && s->queue.items[i].unlikeliness <= winner.unlikeliness &&
            asked++ < MOST_RIVALS / 2)
            doubt = doubt_from(s, run, s->queue.items[i].choices);
    for (size_t i = 0; doubt && i < winner.choices.count; i++)
        *om_map_slot_id(s->ctx, doubts, winner.choices.items[i].place) = (void *)doubt;
    return settled;
}

static void grade_by_data(om_run *run, const om_map *doubts) {
    for (size_t i = 0; i < run->faults.count; i++) {
        om_fault *fault = run->faults.items[i];
        if (fault->fixed && (fault->grade == OM_INFERRED || fault->grade == OM_GUESS))
            fault->grade = OM_VERIFIED;
    }
    for (size_t i = 0; i < run->alternatives.count; i++) {
        om_fault *fault = run->alternatives.items[i]->fault;
        const char *doubt = om_map_get_id(doubts, run->alternatives.items[i]->choice.place);
        if (doubt && fault && fault->grade != OM_GUESS) {
            fault->grade = OM_GUESS;
            om_fault_note(run, fault, "%s", doubt);
        }
    }
    for (size_t i = 0; i < run->faults.count; i++)
        if (run->faults.items[i]->grade != OM_GUESS)
            run->faults.items[i]->alternatives.count = 0;
}

// That a repair runs shows nothing about its meaning.
static void doubt_choices(om_run *run, om_choices choices) {
    for (size_t i = 0; i < run->alternatives.count; i++) {
        const om_alternative *own = run->alternatives.items[i];
        if (own->applied && own->fault && has_place(choices, own->choice.place)) {
            own->fault->grade = OM_GUESS;
            om_fault_note(run, own->fault, "the likelier repair does not run on the data");
        }
    }
}

static om_run *search_with_data(search *s, const om_options *options, om_run *first) {
    candidate winner;
    om_run *match = find_match(s, &winner);
    if (!match && s->tried > 1)
        OM_PUSH(s->ctx, first->notes,
                om_format(s->ctx, "none of the %zu repairs that were tried %s the data%s", s->tried,
                          s->compares ? "matches" : "runs on",
                          likeliest_untried(s) ? ", and the search ended there" : ""));
    // --strict takes no guess, and inputs alone leave every choice one.
    if (!match || (!s->compares && options->strict))
        return first;
    if (winner.wholesale)
        match = pare_down(s, match, &winner);
    om_map doubts = {0};
    om_choices settled = s->compares ? weigh_rivals(s, match, winner, &doubts) : winner.choices;
    om_run *run = om_mend_further(s->ctx, s->file, options, settled);
    // Unless --strict held something back, this is the model that matched.
    run->verdict = om_run_unfixed(run) ? NULL : match->verdict;
    if (run->verdict && s->compares)
        grade_by_data(run, &doubts);
    else if (run->verdict)
        doubt_choices(run, winner.choices);
    return run;
}

// The data is held against the types that the file declares, not those of the first repair.
static void restore_output_types(om_ports outputs, const om_run *run) {
    for (size_t i = 0; i < run->changed_outputs.count; i++) {
        size_t index = om_port_find(outputs, run->changed_outputs.items[i].output);
        if (index != SIZE_MAX)
            outputs.items[index].type = run->changed_outputs.items[i].from;
    }
}

// Where a float16 model overflows, another type somewhere could match only by accident.
static bool is_mended_as_half(const search *s, om_run *run) {
    for (size_t i = 0; i < run->alternatives.count; i++)
        if (run->alternatives.items[i]->listed)
            return false;
    if (!om_half_mend(s->verifier, run, false))
        return false;
    if (s->compares && matches(run))
        grade_by_data(run, &(om_map){0});
    return true;
}

// Whoever records a failure has been through the search, and now asks where the model goes wrong.
static bool is_known_to_fail(om_data_sets sets) {
    for (size_t i = 0; i < sets.count; i++)
        if (sets.items[i].recording && om_str_is(sets.items[i].recording->graph->name, "failure"))
            return true;
    return false;
}

om_run *om_mend_verified(om_ctx *ctx, const om_file *file, const om_options *asked) {
    // The model is repaired in float32 first.
    om_options *options = om_copy(ctx, asked, 1, sizeof *asked);
    options->half = false;
    om_run *run = om_mend(ctx, file, options);
    search s = {.ctx = ctx, .file = file, .options = *options, .fixed = run->choices};
    s.options.strict = false;
    s.is_broken = run->faults.count > 0;
    s.verifier = om_verifier_open(ctx, options, run->model);
    restore_output_types(s.verifier->interface.outputs, run);
    s.compares = om_verifier_compares(s.verifier);
    s.deadline = om_os_clock() + LEAST_SECONDS;
    om_half_set_tolerances(s.verifier, run);
    if (options->data.count && !is_mended_as_half(&s, run)) {
        // What quantization has lost, no choice of types brings back.
        if ((s.is_broken || !om_model_is_quantized(run->model)) &&
            !is_known_to_fail(s.verifier->sets))
            run = search_with_data(&s, options, run);
        om_half_mend(s.verifier, run, true);
    }
    run = om_settle_sizes(s.verifier, file, run);
    if (asked->half)
        om_half_convert(s.verifier, run);
    run->verdict = om_explain(s.verifier, run->model,
                              run->verdict ? run->verdict : om_verify(s.verifier, run->model));
    om_verifier_close(s.verifier);
    if (options->progress)
        options->progress(options->progress_user, NULL);
    return run;
}
