// If: which branch a run takes, and what its results have in common.
#include "check/shapes/rule.h"

// A trial follows a branch's results through so many nodes, and so many further Ifs.
enum { TRIAL_NODES = 160, TRIAL_DEPTH = 3 };

static void give_results(om_infer *at, const om_graph *branch) {
    for (uint32_t i = 0; i < at->node->output_count; i++)
        om_give_shape(at, i, om_decl_shape(&branch->outputs, i));
}

// Whether choosing a branch would tell later nodes a rank or a size that they could refuse.
static bool worth_trials(const om_infer *at, const om_graph *first, const om_graph *second) {
    if (at->observer || at->assumptions >= TRIAL_DEPTH || at->trials_left <= 0)
        return false;
    for (uint32_t i = 0; i < at->node->output_count; i++) {
        const om_shape *a = om_decl_shape(&first->outputs, i);
        const om_shape *b = om_decl_shape(&second->outputs, i);
        if (!a || !b ? a != b : a->rank != b->rank)
            return true;
        for (int axis = 0; a && axis < a->rank; axis++)
            if (om_dim_equal(at->dims, a->dims[axis], b->dims[axis]) == OM_NO)
                return true;
    }
    return false;
}

// Goes on as if `branch` had run. Returns after how many nodes that must fail, or 0.
static int try_branch(om_infer *at, const om_graph *branch, int limit) {
    size_t first = at->flaws.count;
    int64_t visits = at->visits_left;
    give_results(at, branch);
    at->assumptions++;
    at->conditions++;
    int failed_at = 0, step = 0;
    for (const om_node *node = at->node->next; node && step < limit && !failed_at;
         node = node->next) {
        step++;
        om_infer_node(at, node);
        failed_at = om_infer_failed(at, first) ? step : 0;
        at->flaws.count = first;
        if (visits - at->visits_left > at->trials_left)
            break;
    }
    at->conditions--;
    at->assumptions--;
    at->trials_left -= visits - at->visits_left;
    at->visits_left = visits;
    return failed_at;
}

// The branch after which the next nodes can run, if they cannot after the other.
static om_branch try_both(om_infer *at, const om_graph *then, const om_graph *otherwise) {
    // After a squeeze it is the else branch that fails, and that shortens the second trial.
    int else_fails = try_branch(at, otherwise, TRIAL_NODES);
    int then_fails = try_branch(at, then, else_fails ? else_fails : TRIAL_NODES);
    if (else_fails && then_fails && at->assumptions)
        om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_RUN, " has no branch that fits its uses");
    if (!else_fails == !then_fails)
        return OM_EITHER_BRANCH;
    return else_fails ? OM_THEN_BRANCH : OM_ELSE_BRANCH;
}

static void rule_out(om_infer *at, size_t from, size_t to, bool proven) {
    for (size_t i = from; i < to; i++)
        if (proven || !at->flaws.items[i].guard)
            at->flaws.items[i].guard = at->node;
    om_limit_reach(at, from, to, proven ? OM_NEVER_REACHED : OM_PERHAPS_REACHED);
}

// Infers a branch, and says whether it must fail.
static bool infer_branch(om_infer *at, const om_graph *branch, bool certain) {
    size_t first = at->flaws.count;
    bool guarded = !certain && om_in_number(at, 0);
    at->conditions += !certain;
    at->guards += guarded;
    om_infer_graph(at, branch);
    at->guards -= guarded;
    at->conditions -= !certain;
    return om_infer_failed(at, first);
}

om_graph *om_if_branch(const om_node *node, om_branch branch) {
    const om_attr *attr =
        om_node_own_attr(node, branch == OM_THEN_BRANCH ? "then_branch" : "else_branch");
    return attr && attr->kind == OM_ATTR_GRAPH && !attr->ref.len ? attr->g : NULL;
}

void om_rule_if(om_infer *at) {
    const om_graph *then = om_if_branch(at->node, OM_THEN_BRANCH);
    const om_graph *otherwise = om_if_branch(at->node, OM_ELSE_BRANCH);
    if (!then || !otherwise)
        return;
    om_need_single(at, OM_FAILS_RUN, 0);
    om_truth zero =
        at->observer ? OM_MAYBE : om_dim_equal(at->dims, om_in_number(at, 0), om_number(at, 0));
    size_t first = at->flaws.count;
    bool then_fails = infer_branch(at, then, zero == OM_NO);
    size_t middle = at->flaws.count;
    bool else_fails = infer_branch(at, otherwise, zero == OM_YES);
    size_t end = at->flaws.count;

    om_ruling ruling = {.branch = OM_EITHER_BRANCH, .proven = zero != OM_MAYBE};
    if (ruling.proven) {
        ruling.branch = zero == OM_NO ? OM_THEN_BRANCH : OM_ELSE_BRANCH;
    } else if (!at->observer && !(then_fails && else_fails)) {
        om_limit_reach(at, first, end, OM_PERHAPS_REACHED);
        if (then_fails || else_fails)
            ruling.branch = then_fails ? OM_ELSE_BRANCH : OM_THEN_BRANCH;
        else if (worth_trials(at, then, otherwise))
            ruling.branch = (uint8_t)try_both(at, then, otherwise);
    }
    at->rulings[at->node->id] = ruling;
    for (uint32_t i = 0; om_since(at) < 11 && i < at->node->output_count; i++)
        if (om_shapes_clash(om_decl_shape(&then->outputs, i),
                            om_decl_shape(&otherwise->outputs, i)))
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_LOAD,
                      "'s branches give different shapes, which they may only from opset 11");
    if (ruling.branch != OM_EITHER_BRANCH) {
        bool takes_then = ruling.branch == OM_THEN_BRANCH;
        rule_out(at, takes_then ? middle : first, takes_then ? end : middle, ruling.proven);
        give_results(at, takes_then ? then : otherwise);
        return;
    }
    for (uint32_t i = 0; i < at->node->output_count; i++)
        om_give_shape(at, i,
                      om_shape_join(at->dims, om_decl_shape(&then->outputs, i),
                                    om_decl_shape(&otherwise->outputs, i)));
}
