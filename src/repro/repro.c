// The search for the cut: grow it around the fault until the passes find the fault in it, then drop
// every part that can go. No kind of fault needs a rule of its own.
#include "repro/repro.h"

#include "io/model.h"
#include "repair/passes.h"
#include "repro/cut.h"

#include <stdlib.h>

enum { MOST_PARTS = 4096, MOST_TRIALS = 3000, MOST_INSTANCES = 8, FIRST_CUT = 8 };

typedef struct search {
    om_ctx *ctx;
    om_options trial_options;
    const om_fault *fault;
    const om_node *cause; // in the fresh reading; may be NULL
    om_cut_plan plan;
    om_parts kept;
    size_t flaws; // of the cut that `kept` gives
    size_t trials;
} search;

typedef struct trial {
    const search *search;
    om_parts kept;
    size_t flaws;
} trial;

// Another fault beside ours is a flaw; ours at another operator is a greater one.
enum { MOVED = 1 << 20 };
static const size_t ABSENT = SIZE_MAX;

static bool is_same_operator(const search *search, const om_node *node) {
    if (!search->cause || !search->fault->node->schema)
        return true;
    return node && om_str_eq(node->op_type, search->fault->node->op_type);
}

static void judge(om_ctx *ctx, void *argument) {
    trial *trial = argument;
    const search *search = trial->search;
    om_file *file = om_file_of_bytes(ctx, om_cut(ctx, &search->plan, trial->kept));
    om_run *run = om_run_passes(ctx, file, &search->trial_options, (om_choices){0}, false);
    for (size_t i = 0; i < run->faults.count; i++) {
        const om_fault *fault = run->faults.items[i];
        if (fault->code != search->fault->code || search->fault->rejected_by & ~fault->rejected_by)
            continue;
        size_t flaws = run->faults.count - 1 + (is_same_operator(search, fault->node) ? 0 : MOVED);
        trial->flaws = flaws < trial->flaws ? flaws : trial->flaws;
    }
}

// Takes `kept` if it has the fault, and is no worse than the best cut so far.
static bool improve(search *search, om_parts kept) {
    trial trial = {search, kept, ABSENT};
    om_ctx *scratch = om_ctx_child(search->ctx);
    om_error error = om_try(scratch, judge, &trial);
    om_ctx_free(scratch);
    if (error == OM_ERROR_MEMORY)
        om_fail(search->ctx, error, "out of memory");
    search->trials++;
    if (trial.flaws == ABSENT || trial.flaws > search->flaws)
        return false;
    search->kept = kept;
    search->flaws = trial.flaws;
    return true;
}

// Stops at the first cut that has the fault where the original has it.
static void grow(search *search, om_parts nearest) {
    for (size_t count = FIRST_CUT;; count += count / 2) {
        bool is_all = count >= nearest.count;
        improve(search, (om_parts){nearest.items, is_all ? nearest.count : count, 0});
        if (is_all || search->flaws < MOVED)
            return;
    }
}

// Drops runs of `length` parts, the farthest from the fault first.
static bool drop_runs(search *search, size_t length) {
    bool dropped = false;
    om_part **spare = OM_ARRAY(search->ctx, om_part *, search->kept.count);
    for (size_t end = search->kept.count; end && search->trials < MOST_TRIALS;) {
        om_parts kept = search->kept;
        size_t start = end > length ? end - length : 0;
        memcpy(spare, kept.items, start * sizeof *spare);
        memcpy(spare + start, kept.items + end, (kept.count - end) * sizeof *spare);
        if (improve(search, (om_parts){spare, kept.count - (end - start), 0})) {
            spare = kept.items;
            dropped = true;
        }
        end = start;
    }
    return dropped;
}

static void drop_setting(search *search, bool *setting) {
    if (*setting) {
        *setting = false;
        *setting = !improve(search, search->kept);
    }
}

static void shrink(search *search) {
    search->trials = 0;
    for (size_t length = search->kept.count / 2; length > 1; length /= 2)
        drop_runs(search, length);
    while (drop_runs(search, 1)) {
    }
    drop_setting(search, &search->plan.keep_numbers);
    drop_setting(search, &search->plan.name_nodes);
}

// Each graph from the fault's own outwards may be the one to keep as the main graph.
static bool cut_with_facts(search *search, bool with_large) {
    const om_graph *main = search->plan.inventory->model->graph;
    for (const om_graph *root = search->cause ? search->cause->graph : main;;
         root = root->owner ? root->owner->graph : main) {
        search->plan.root = root;
        grow(search, om_parts_around(search->ctx, search->plan.inventory, root, search->fault,
                                     with_large, MOST_PARTS));
        if (search->flaws != ABSENT)
            return true;
        if (root == main)
            return false;
    }
}

typedef OM_VEC(om_facts) fact_list;

// The types as the file has them, for each call of the fault's function; then as they are once the
// other faults are repaired, which a fault that hides behind them needs.
static fact_list facts_to_try(search *search, om_run *as_written) {
    fact_list list = {0};
    const om_function *function = search->cause ? search->cause->graph->function : NULL;
    om_graphs bodies = om_model_bodies(as_written->model);
    for (size_t i = 0; function && i < bodies.count && list.count < MOST_INSTANCES; i++) {
        const om_function *instance = bodies.items[i]->function;
        if (instance && instance->source.ptr == function->source.ptr)
            OM_PUSH(search->ctx, list, om_facts_of(as_written, instance));
    }
    if (!list.count)
        OM_PUSH(search->ctx, list, om_facts_of(as_written, NULL));
    OM_PUSH(search->ctx, list, search->plan.outputs);
    return list;
}

// From the cut that gives least away to the one that gives most.
static bool find_cut(search *search, fact_list facts) {
    enum { WITH_LARGE = 1, WITH_NUMBERS = 2 };
    for (int level = 0; level <= (WITH_LARGE | WITH_NUMBERS); level++) {
        for (size_t i = 0; i < facts.count; i++) {
            search->plan.inputs = facts.items[i];
            search->plan.keep_numbers = level & WITH_NUMBERS;
            if (cut_with_facts(search, level & WITH_LARGE))
                return true;
        }
    }
    return false;
}

static const om_fault *pick_fault(om_run *run, const char *which) {
    size_t count = run->faults.count;
    if (!count)
        om_fail(run->ctx, OM_ERROR_USAGE, "no fault to reproduce: the model is sound for target %s",
                run->options->target.name);
    if (!which)
        return run->faults.items[0];
    char *end;
    unsigned long position = strtoul(which, &end, 10);
    if (!*end && position >= 1 && position <= count)
        return run->faults.items[position - 1];
    om_text codes = {.ctx = run->ctx};
    bool listed[OM_CODE_COUNT] = {false};
    for (size_t i = 0; i < count; i++) {
        om_code code = run->faults.items[i]->code;
        if (strcmp(om_code_about(code)->name, which) == 0)
            return run->faults.items[i];
        if (!listed[code])
            om_text_printf(&codes, "%s%s", i ? ", " : "", om_code_about(code)->name);
        listed[code] = true;
    }
    om_fail(run->ctx, OM_ERROR_USAGE, "no fault '%s': name a position from 1 to %zu, or one of %s",
            which, count, om_text_cstr(&codes));
}

om_repro om_repro_make(om_ctx *ctx, const om_file *file, const om_options *options,
                       const char *which) {
    om_run *mended = om_mend(ctx, file, options);
    search search = {ctx, *options, pick_fault(mended, which), .flaws = ABSENT};
    // The cut has the pinned sizes in place of their names.
    search.trial_options.dims.count = 0;
    const om_node *node = search.fault->node;
    search.plan = (om_cut_plan){
        .inventory = om_inventory_take(ctx, file),
        .options = options,
        .exporter = mended->exporter,
        .outputs = om_facts_of(mended, node ? node->graph->function : NULL),
        .name_nodes = true,
    };
    const om_part *cause = om_inventory_find(search.plan.inventory, node);
    search.cause = cause ? cause->node : NULL;
    if (!find_cut(&search, facts_to_try(&search, om_inspect(ctx, file, options))))
        om_fail(ctx, OM_ERROR_LIMIT,
                "no small anonymous model shows this fault (%s): it lies in the weights or their "
                "files, or spreads over thousands of nodes",
                om_code_about(search.fault->code)->name);
    shrink(&search);
    om_file *cut = om_file_of_bytes(ctx, om_cut(ctx, &search.plan, search.kept));
    return (om_repro){om_model_read(ctx, cut), search.fault->code, search.flaws % MOVED,
                      search.plan.keep_numbers};
}
