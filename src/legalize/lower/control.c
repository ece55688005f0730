// A target's demands on If, Loop and ranks.
#include "check/shapes.h"
#include "legalize/gaps.h"
#include "legalize/lower/lower.h"
#include "ops/promote.h"

static bool needs(const om_run *run, unsigned trait) {
    return om_target_has(&run->options->target, trait);
}

static bool is_true(const om_value *value) {
    int64_t number;
    return om_known_int(value, &number) && number;
}

static bool is_copy_of(const om_value *value, const om_value *original) {
    while (value && value->producer && value->producer->op == OM_OP_Identity)
        value = value->producer->inputs[0];
    return value == original;
}

// The earliest value from which it is computed element by element.
static const om_value *shape_giver(const om_value *value) {
    while (value && value->producer &&
           (value->producer->op == OM_OP_Identity || value->producer->op == OM_OP_Cast ||
            (om_node_is(value->producer, OM_BROADCASTS | OM_FLOAT_MATH) &&
             value->producer->op != OM_OP_Where)))
        value = value->producer->inputs[0];
    return value;
}

bool om_has_fixed_trips(const om_node *loop) {
    const om_graph *body = om_attr_graph(loop, "body");
    const om_value *condition = om_node_input(loop, 1);
    if (!body || body->inputs.count < 2 || !body->outputs.count || !om_node_input(loop, 0))
        return false;
    const om_value *next = body->outputs.items[0]->value;
    return (!condition || is_true(condition)) &&
           (is_true(next) || is_copy_of(next, body->inputs.items[1]->value));
}

static bool shapes_clash(const om_run *run, const om_value *a, const om_value *b) {
    int rank = om_value_rank(a);
    if (rank < 0 || om_value_rank(b) < 0)
        return false;
    if (rank != om_value_rank(b))
        return needs(run, OM_NEEDS_IF_RANKS);
    for (int axis = 0; needs(run, OM_NEEDS_IF_SHAPES) && axis < rank; axis++) {
        int64_t first = om_value_dim(a, axis);
        int64_t second = om_value_dim(b, axis);
        if (first >= 0 && second >= 0 && first != second && first != 1 && second != 1)
            return true;
    }
    return false;
}

static void report_branch_shapes(om_run *run, om_node *node, const om_value *a, const om_value *b) {
    om_fault *fault = om_fault_add(run, om_target_code(run, "if"), node, om_target_rejecter(run),
                                   "the branches of %s give the shapes %s and %s, but %s needs %s",
                                   om_node_label(node), om_value_shape_text(run->ctx, a),
                                   om_value_shape_text(run->ctx, b), run->options->target.title,
                                   om_value_rank(a) != om_value_rank(b) ? "one rank" : "one shape");
    const char *dims = om_if_settling_dims(run->ctx, node);
    if (dims)
        om_fault_note(run, fault, "%s would settle the condition, and remove the If", dims);
    const om_node *maker = a->producer;
    fault->advice = maker && maker->op == OM_OP_Squeeze
                        ? "write x[0] or x.reshape(...) for x.squeeze(0) on a dynamic dimension"
                        : "make both branches return the same shape";
}

static void rename_branch_output(om_run *run, om_node *node, om_value *value) {
    om_fault *fault =
        om_fault_add(run, om_target_code(run, "if"), node, om_target_rejecter(run),
                     "both branches of %s call their result '%.*s', which %s takes "
                     "for one tensor",
                     om_node_label(node), OM_S(value->name), run->options->target.title);
    if (om_fault_repair(run, fault, OM_EXACT, "rename it in the else branch"))
        om_value_rename(value, om_fresh_name(run->model, value->name));
}

static void check_if(om_run *run, om_node *node) {
    const om_graph *yes = om_attr_graph(node, "then_branch");
    const om_graph *no = om_attr_graph(node, "else_branch");
    bool reported = false;
    for (size_t i = 0; yes && no && i < yes->outputs.count && i < no->outputs.count; i++) {
        const om_value *a = yes->outputs.items[i]->value;
        om_value *b = no->outputs.items[i]->value;
        if (!a || !b || !om_type_is_tensor(a->type))
            continue;
        if (!reported && shapes_clash(run, a, b)) {
            report_branch_shapes(run, node, a, b);
            reported = true;
        }
        if (needs(run, OM_NEEDS_IF_NAMES) && b->graph == no && om_str_eq(a->name, b->name))
            rename_branch_output(run, node, b);
    }
}

// The node that holds the If, or else the first that holds a user of its result.
static const om_node *enclosing_user(const om_uses *uses, const om_value *result) {
    om_use_list list = om_uses_of(uses, result);
    const om_node *owner = result->graph->owner;
    for (size_t i = 0; !owner && i < list.count; i++)
        owner = list.items[i].node ? list.items[i].node->graph->owner : NULL;
    return owner;
}

static void check_uneven_if(om_run *run, const om_uses *uses, const om_node *node) {
    size_t index = om_if_uneven_output(node);
    const om_value *result = om_node_output(node, index);
    const om_node *other = result ? enclosing_user(uses, result) : NULL;
    if (!other || om_value_rank(result) < 0)
        return;
    om_fault_add(run, om_target_code(run, "if"), node, om_target_rejecter(run),
                 "the shape of '%.*s' depends on the branch that %s takes, and %s allows no such "
                 "value inside %s",
                 OM_S(result->name), om_node_label(node), run->options->target.title,
                 om_node_label(other))
        ->advice = "return the same shape from both branches: zeros and a flag in place of None";
}

static void check_nesting(om_run *run, const om_node *node) {
    const om_node *outer = node->graph->owner;
    if (outer && outer->op == OM_OP_If)
        om_fault_add(run, om_target_code(run, "if"), node, om_target_rejecter(run),
                     "%s lies in a branch of %s, and %s builds no engine for nested Ifs",
                     om_node_label(node), om_node_label(outer), run->options->target.title)
            ->advice = "write the inner choice with torch.where, or settle one of them with --dim";
}

static bool is_model_output(om_use_list uses) {
    for (size_t i = 0; i < uses.count; i++)
        if (!uses.items[i].node && !uses.items[i].graph->owner)
            return true;
    return false;
}

static bool may_copy(om_run *run, om_fault **fault, const om_node *loop) {
    if (!*fault) {
        *fault = om_fault_add(run, om_target_code(run, "loop"), loop, om_target_rejecter(run),
                              "%s carries a value that is also used or returned elsewhere, but %s "
                              "needs it for the loop alone",
                              om_node_label(loop), run->options->target.title);
        om_fault_repair(run, *fault, OM_EXACT, "copy it with an Identity");
    }
    return (*fault)->fixed;
}

static void unshare_buffers(om_run *run, const om_uses *uses, om_node *loop) {
    om_fault *fault = NULL;
    for (uint32_t i = 2; i < loop->input_count; i++) {
        om_value *start = loop->inputs[i], *end = om_node_output(loop, i - 2);
        if (start && start->producer && !om_value_tensor(start) &&
            om_uses_of(uses, start).count > 1 && may_copy(run, &fault, loop))
            om_node_set_input(loop, i,
                              om_emit(om_before(loop), "Identity", start->type, OM_IN(start)));
        if (end && is_model_output(om_uses_of(uses, end)) && may_copy(run, &fault, loop)) {
            om_node_divert_output(loop, i - 2);
            om_adopt(end,
                     om_emit(om_after(loop), "Identity", end->type, OM_IN(loop->outputs[i - 2])));
        }
    }
}

static void copy_passed_inputs(om_run *run, om_node *loop) {
    om_graph *body = om_attr_graph(loop, "body");
    om_fault *fault = NULL;
    for (size_t i = 0; body && i < body->outputs.count; i++) {
        om_value *value = body->outputs.items[i]->value;
        if (!value || value->kind != OM_VALUE_INPUT || !may_copy(run, &fault, loop))
            continue;
        om_decl *decl = body->outputs.items[i];
        decl->value = om_emit((om_site){body, NULL, loop}, "Identity", value->type, OM_IN(value));
        om_touch_decl(body, decl);
    }
}

// Without axes, a Squeeze gives a scalar in either case.
static void squeeze_counter(om_run *run, const om_uses *uses, om_node *loop) {
    om_graph *body = om_attr_graph(loop, "body");
    om_value *counter = body && body->inputs.count ? body->inputs.items[0]->value : NULL;
    om_use_list list = counter ? om_uses_of(uses, counter) : (om_use_list){0};
    const om_node *user = list.count ? list.items[0].node : NULL;
    if (!user || om_value_rank(counter) > 0 ||
        (list.count == 1 && user->op == OM_OP_Squeeze && user->input_count == 1))
        return;
    om_fault *fault = om_fault_add(run, om_target_code(run, "loop"), loop, om_target_rejecter(run),
                                   "%s uses its counter as a scalar, but %s gives it one axis",
                                   om_node_label(loop), run->options->target.title);
    if (!om_fault_repair(run, fault, OM_EXACT, "put a Squeeze after it"))
        return;
    om_value *scalar =
        om_emit((om_site){body, body->first, loop}, "Squeeze", counter->type, OM_IN(counter));
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].node)
            om_node_set_input(list.items[i].node, list.items[i].index, scalar);
}

static bool grows(const om_value *before, const om_value *after) {
    after = shape_giver(after);
    const om_node *maker = after ? after->producer : NULL;
    if (!maker || maker->op != OM_OP_Concat || maker->input_count < 2)
        return false;
    for (uint32_t i = 0; i < maker->input_count; i++)
        if (shape_giver(maker->inputs[i]) == before)
            return true;
    return false;
}

static void check_loop(om_run *run, const om_uses *uses, om_node *loop) {
    const om_graph *body = om_attr_graph(loop, "body");
    if (!body || body->inputs.count < 2 || body->outputs.count + 1 < body->inputs.count)
        return;
    const char *title = run->options->target.title;
    for (size_t i = 2; i < body->inputs.count; i++) {
        const om_value *carried = body->inputs.items[i]->value;
        if (!carried || !grows(carried, body->outputs.items[i - 1]->value))
            continue;
        om_fault *fault =
            om_fault_add(run, om_target_code(run, "loop"), loop, om_target_rejecter(run),
                         "'%.*s' grows in each round of %s, but %s needs it to keep its shape",
                         OM_S(carried->name), om_node_label(loop), title);
        fault->advice = "allocate the whole tensor before the loop, and assign to its rows";
        if (om_is_only_extended(uses, loop, i - 2) &&
            om_fault_repair(run, fault, OM_EXACT,
                            "stack what the rounds add, and join it after the loop"))
            om_stack_extensions(run, loop, i - 2);
    }
    if (body->outputs.count + 1 > body->inputs.count && !om_has_fixed_trips(loop))
        om_fault_add(run, om_target_code(run, "loop"), loop, om_target_rejecter(run),
                     "%s stacks a result of each round and may stop early, but %s must know the "
                     "number of rounds at the start",
                     om_node_label(loop), title)
            ->advice = "loop over a range, without break";
}

// Only where the rank first passes the limit, not at each node after that.
static void check_rank(om_run *run, const om_node *node) {
    const om_value *result = om_node_output(node, 0);
    const om_value *input = om_node_input(node, 0);
    int largest = run->options->target.largest_rank;
    if (!largest || !result || om_value_rank(result) <= largest ||
        (input && input->producer && om_value_rank(input) > largest))
        return;
    om_fault_add(run, om_target_code(run, "restriction"), node, om_target_rejecter(run),
                 "'%.*s' has %d dimensions, and %s allows at most %d", OM_S(result->name),
                 om_value_rank(result), run->options->target.title, largest);
}

void om_check_limits(om_run *run) {
    om_nodes nodes = om_model_nodes(run->model);
    const om_uses *uses = NULL;
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        uses = uses || !node->has_graphs ? uses : om_uses_build(run->model);
        if (node->op == OM_OP_If)
            check_if(run, node);
        if (node->op == OM_OP_If && needs(run, OM_NEEDS_FLAT_SHAPES))
            check_uneven_if(run, uses, node);
        if (node->op == OM_OP_If && needs(run, OM_LACKS_NESTED_IFS))
            check_nesting(run, node);
        if (node->op == OM_OP_Loop && needs(run, OM_NEEDS_FIXED_LOOPS))
            check_loop(run, uses, node);
        if (node->op == OM_OP_Loop && needs(run, OM_SHARES_LOOP_BUFFERS))
            unshare_buffers(run, uses, node);
        if (node->op == OM_OP_Loop && needs(run, OM_COUNTS_IN_1D))
            squeeze_counter(run, uses, node);
        if (node->op == OM_OP_Loop && needs(run, OM_NEEDS_OWN_RESULTS))
            copy_passed_inputs(run, node);
        check_rank(run, node);
    }
}
