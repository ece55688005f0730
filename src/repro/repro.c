// The search for the cut: grow it around the fault until the passes find the fault in it, then drop
// every part that can go. No kind of fault needs a rule of its own.
#include "repro/repro.h"

#include "io/model.h"
#include "repair/passes.h"
#include "repro/cut.h"
#include "run/rank.h"
#include "wire/onnx.h"
#include "wire/read.h"

#include <stdlib.h>

enum { MOST_PARTS = 4096, MOST_INSTANCES = 8, FIRST_CUT = 8 };
// Up to this size, every part of a cut is tried; past it, after so many failures in a row, ever
// fewer.
enum { SMALL_CUT = 96, PATIENCE = 8 };
// Shrinking ends once its trials have held this many parts in all, and so many for each first one.
enum { BASE_EFFORT = 60000, EFFORT_PER_PART = 32 };

// How far a cut is from ideal: one for each other fault in it, and far more if ours has moved.
enum { MOVED = 1 << 24 };
static const size_t ABSENT = SIZE_MAX;

typedef struct candidate {
    om_cut_plan plan;
    om_parts kept;
    size_t flaws;
} candidate;

typedef struct search {
    om_ctx *ctx;
    om_options trial_options;
    const om_fault *fault;
    candidate best;
    ptrdiff_t effort; // that is left
} search;

static om_run *run_on(om_ctx *ctx, const search *search, om_cut cut) {
    return om_run_passes(ctx, om_file_of_bytes(ctx, cut.bytes), &search->trial_options,
                         (om_choices){0}, false);
}

static om_cut build(om_ctx *ctx, const search *search, const candidate *candidate) {
    om_cut draft = om_cut_make(ctx, &candidate->plan, candidate->kept, NULL);
    return om_cut_make(ctx, &candidate->plan, candidate->kept, run_on(ctx, search, draft)->model);
}

static bool is_at(const om_fault *fault, om_str result) {
    const om_node *node =
        fault->node && !fault->node->source.ptr ? fault->node->origin : fault->node;
    return node && om_str_eq(om_wire_string(node->source, OM_PB_NODE_OUTPUT), result);
}

typedef struct trial {
    const search *search;
    candidate candidate;
} trial;

static void judge(om_ctx *ctx, void *argument) {
    const search *search = ((trial *)argument)->search;
    candidate *candidate = &((trial *)argument)->candidate;
    om_cut cut = build(ctx, search, candidate);
    const om_run *run = run_on(ctx, search, cut);
    for (size_t i = 0; i < run->faults.count; i++) {
        const om_fault *fault = run->faults.items[i];
        if (fault->code != search->fault->code || search->fault->rejected_by & ~fault->rejected_by)
            continue;
        bool has_moved = candidate->plan.cause && !is_at(fault, cut.cause);
        size_t flaws = run->faults.count - 1 + (has_moved ? MOVED : 0);
        candidate->flaws = flaws < candidate->flaws ? flaws : candidate->flaws;
    }
}

// Takes the cut if it has the fault, and fewer flaws than `bar`.
static bool attempt(search *search, om_cut_plan plan, om_parts kept, size_t bar) {
    trial trial = {search, {plan, kept, ABSENT}};
    om_ctx *scratch = om_ctx_child(search->ctx);
    om_error error = om_try(scratch, judge, &trial);
    om_ctx_free(scratch);
    if (error == OM_ERROR_MEMORY)
        om_fail(search->ctx, error, "out of memory");
    search->effort -= (ptrdiff_t)kept.count;
    if (trial.candidate.flaws >= bar)
        return false;
    search->best = trial.candidate;
    return true;
}

// Whether some cut has the fault where the original has it. The smallest such one is taken.
static bool grow(search *search, om_cut_plan plan, bool with_large) {
    om_parts nearest = om_parts_around(search->ctx, plan.inventory, plan.root, search->fault,
                                       with_large, MOST_PARTS);
    for (size_t count = FIRST_CUT; search->best.flaws >= MOVED; count += count / 2) {
        om_parts kept = {nearest.items, count < nearest.count ? count : nearest.count, 0};
        attempt(search, plan, kept, search->best.flaws);
        if (kept.count == nearest.count)
            break;
    }
    return search->best.flaws < MOVED;
}

// Drops runs of `length` parts, the farthest from the fault first. A trial takes time in proportion
// to the cut, so trying each part of a long chain that is all needed would be quadratic.
static bool drop_runs(search *search, size_t length) {
    bool dropped = false;
    om_part **spare = OM_ARRAY(search->ctx, om_part *, search->best.kept.count);
    size_t failures = 0, skipped = 0;
    for (size_t end = search->best.kept.count; end && search->effort > 0;) {
        om_parts kept = search->best.kept;
        size_t start = end > length ? end - length : 0;
        memcpy(spare, kept.items, start * sizeof *spare);
        memcpy(spare + start, kept.items + end, (kept.count - end) * sizeof *spare);
        om_parts fewer = {spare, kept.count - (end - start), 0};
        if (attempt(search, search->best.plan, fewer, search->best.flaws + 1)) {
            spare = kept.items;
            dropped = true;
            failures = skipped = 0;
        } else if (++failures >= PATIENCE && kept.count > SMALL_CUT) {
            skipped = 2 * skipped + length;
        }
        end = start > skipped ? start - skipped : 0;
    }
    return dropped;
}

static void shrink(search *search) {
    search->effort = BASE_EFFORT + EFFORT_PER_PART * (ptrdiff_t)search->best.kept.count;
    for (size_t length = search->best.kept.count / 2; length > 1; length /= 2)
        drop_runs(search, length);
    while (drop_runs(search, 1) || drop_runs(search, 2)) {
    }
    om_cut_plan plan = search->best.plan;
    plan.keep_numbers = false;
    attempt(search, plan, search->best.kept, search->best.flaws + 1);
    plan = search->best.plan;
    plan.name_nodes = false;
    attempt(search, plan, search->best.kept, search->best.flaws + 1);
}

// Each graph from the fault's own outwards may be the one to keep as the main graph.
static bool grow_outwards(search *search, om_cut_plan plan, bool with_large) {
    const om_graph *main = plan.inventory->model->graph;
    while (!grow(search, plan, with_large)) {
        if (plan.root == main)
            return false;
        plan.root = plan.root->owner ? plan.root->owner->graph : main;
    }
    return true;
}

typedef OM_VEC(om_inferred) fact_list;

// The types as the file has them, for each call of the fault's function; then as they are once the
// other faults are repaired, which a fault that hides behind them needs.
static fact_list facts_to_try(const om_function *function, om_run *as_written, om_run *mended) {
    fact_list list = {0};
    om_graphs bodies = om_model_bodies(as_written->model);
    for (size_t i = 0; function && i < bodies.count && list.count < MOST_INSTANCES; i++) {
        const om_function *instance = bodies.items[i]->function;
        if (instance && instance->source.ptr == function->source.ptr)
            OM_PUSH(mended->ctx, list, om_inferred_by(as_written, instance));
    }
    if (!list.count)
        OM_PUSH(mended->ctx, list, om_inferred_by(as_written, NULL));
    OM_PUSH(mended->ctx, list, om_inferred_by(mended, function));
    return list;
}

// From the cut that gives least away to the one that gives most.
static void find_cut(search *search, om_cut_plan plan, fact_list inferred) {
    enum { WITH_LARGE = 1, WITH_NUMBERS = 2 };
    for (int level = 0; level <= (WITH_LARGE | WITH_NUMBERS); level++) {
        for (size_t i = 0; i < inferred.count; i++) {
            plan.inferred = inferred.items[i];
            plan.keep_numbers = level & WITH_NUMBERS;
            if (grow_outwards(search, plan, level & WITH_LARGE))
                return;
        }
    }
}

static const om_fault *pick_fault(om_run *run, const char *which) {
    size_t count = run->faults.count;
    if (!count)
        om_fail(run->ctx, OM_ERROR_USAGE, "no fault to reproduce: the model is sound for target %s",
                run->options->target.name);
    om_fault **faults = om_faults_ranked(run);
    if (!which)
        return faults[0];
    char *end;
    unsigned long position = strtoul(which, &end, 10);
    if (!*end && position >= 1 && position <= count)
        return faults[position - 1];
    om_text codes = {.ctx = run->ctx};
    bool listed[OM_CODE_COUNT] = {false};
    for (size_t i = 0; i < count; i++) {
        om_code code = faults[i]->code;
        if (strcmp(om_code_about(code)->name, which) == 0)
            return faults[i];
        if (!listed[code])
            om_text_printf(&codes, "%s%s", i ? ", " : "", om_code_about(code)->name);
        listed[code] = true;
    }
    om_fail(run->ctx, OM_ERROR_USAGE, "no fault '%s': name a position from 1 to %zu, or one of %s",
            which, count, om_text_cstr(&codes));
}

static om_cut_plan first_plan(om_run *mended, const om_fault *fault) {
    om_inventory *inventory = om_inventory_take(mended->ctx, mended->model->file);
    om_cut_plan plan = {inventory, mended->options, mended->exporter, .name_nodes = true};
    const om_part *cause = om_inventory_find(inventory, fault->node);
    if (cause) {
        plan.cause = cause->node;
        plan.root = cause->graph;
    } else if (fault->value) {
        plan.root = om_inventory_definer(inventory, fault->value->graph, fault->value->name);
    }
    if (!plan.root)
        plan.root = inventory->model->graph;
    return plan;
}

om_repro om_repro_make(om_ctx *ctx, const om_file *file, const om_options *options,
                       const char *which) {
    om_run *mended = om_mend(ctx, file, options);
    const om_fault *fault = pick_fault(mended, which);
    search search = {ctx, *options, fault, .best.flaws = ABSENT};
    // The cut has the pinned sizes in place of their names.
    search.trial_options.dims.count = 0;
    find_cut(&search, first_plan(mended, fault),
             facts_to_try(fault->node ? fault->node->graph->function : NULL,
                          om_inspect(ctx, file, options), mended));
    if (search.best.flaws == ABSENT)
        om_fail(ctx, OM_ERROR_LIMIT,
                "no small anonymous model shows this fault (%s): it lies in the weights or their "
                "files, or spreads over thousands of nodes",
                om_code_about(fault->code)->name);
    shrink(&search);
    const candidate *best = &search.best;
    return (om_repro){
        .model = om_model_read(ctx, om_file_of_bytes(ctx, build(ctx, &search, best).bytes)),
        .code = fault->code,
        .other_faults = best->flaws % MOVED,
        .has_moved = best->flaws >= MOVED,
        .has_numbers = best->plan.keep_numbers,
    };
}
