// Tries each way to write a node, fits what that way emits in turn, and keeps the best grade.
#include "check/types.h"
#include "legalize/draft.h"
#include "ops/form.h"

om_legalizer om_legalizer_start(om_findings *findings) {
    return (om_legalizer){.findings = findings, .facts = {.run = findings->run}};
}

om_legalizer om_legalizer_start_typed(om_findings *findings) {
    om_legalizer legalizer = om_legalizer_start(findings);
    legalizer.facts.has_instances = true;
    return legalizer;
}

static const om_target *target_of(const om_legalizer *legalizer) {
    return &legalizer->findings->run->options->target;
}

om_gap om_gap_at(om_legalizer *legalizer, const om_node *node, const om_binding *binding) {
    const om_target *target = target_of(legalizer);
    // The target may look at the operands' shapes, which drafted values get only on request.
    bool looks = om_target_has(target, OM_CONVERTS) || node->op == OM_OP_Attention;
    for (uint32_t i = 0; looks && i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->graph->model != legalizer->facts.run->model)
            om_fact_shape(&legalizer->facts, node->inputs[i]);
    return om_target_gap(target, (om_gap_query){node->schema, node, binding->vars, NULL, 0});
}

bool om_meets(om_legalizer *legalizer, const om_node *node, om_demand demand) {
    if (demand == OM_FORM)
        return true;
    om_facts_need_types(&legalizer->facts);
    om_binding binding;
    bool agree = om_bind_inputs(node, &binding);
    om_bind_outputs(node, &binding);
    if (!agree || om_refused_operand(node->schema, node) || om_is_float_modulo(node))
        return false;
    om_gap gap = demand == OM_KERNELS ? om_gap_at(legalizer, node, &binding) : (om_gap){0};
    return !gap.kind || gap.is_unsure;
}

static om_draft *best_draft(om_legalizer *legalizer, om_node *node, om_goal goal,
                            const om_draft *parent);

static bool is_in_form(const om_legalizer *legalizer, const om_node *node, int64_t opset) {
    return node->schema && node->schema == om_schema_at(legalizer, node, opset) &&
           om_form_fits(node, node->schema);
}

// Fits each node on the draft's stage to the goal.
static om_draft *finish(om_draft *draft, om_goal goal) {
    om_builder *b = &draft->builder;
    if (b->obstacle)
        return draft;
    om_draft_prune(draft);
    OM_EACH_NODE (node, draft->stage) {
        om_goal own = {om_graph_opset(draft->stage, node->domain), goal.demand,
                       goal.may_rewrite || node != b->node};
        if (is_in_form(b->legalizer, node, own.opset) && om_meets(b->legalizer, node, own.demand))
            continue;
        om_draft *inner = best_draft(b->legalizer, node, own, draft);
        if (inner->builder.grade > b->grade)
            draft->weakest = inner;
        // An edit of the node that did not suffice is not what the report should name.
        if (node == b->node && inner->rule)
            draft->rule = inner->rule;
        om_weaken(b, inner->builder.grade);
        if (inner->builder.obstacle) {
            b->obstacle = om_str_eq(node->op_type, b->node->op_type)
                              ? inner->builder.obstacle
                              : om_format(b->ctx, "it would need %.*s, and there %s",
                                          OM_S(node->op_type), inner->builder.obstacle);
            return draft;
        }
        om_commit(inner);
    }
    om_draft_prune(draft);
    return draft;
}

// Each result must come from a node of its own on the stage, since it takes an output's name.
static void take_results(om_draft *draft, om_value *first) {
    om_builder *b = &draft->builder;
    om_node *node = b->node;
    if (first == node->outputs[0])
        return;
    b->results[0] = node->outputs[0] ? first : NULL;
    for (uint32_t i = 0; i < draft->original->output_count; i++) {
        om_value *result = b->results[i];
        if (result && result->producer == node) {
            if (om_is_output_used(b, i))
                om_obstruct(b, "nothing can stand in for its output %u", i + 1);
            b->results[i] = NULL;
        } else if (result) {
            bool is_taken = result->graph != draft->stage;
            for (uint32_t k = 0; k < i; k++)
                is_taken |= b->results[k] == result;
            b->results[i] = is_taken ? OM_MAKE(b, "Identity", result) : result;
        }
    }
    om_node_remove(node);
}

static bool suits(const om_rewrite *rule, const om_node *node) {
    const om_value *x = om_node_input(node, 0);
    for (size_t i = 0; i < rule->inputs; i++)
        if (!om_node_input(node, i))
            return false;
    // Only a recurrent layer may leave its first output out.
    return (om_node_output(node, 0) || (node->schema && node->output_count > 1)) &&
           !om_node_has_refs(node) &&
           (!rule->kinds || (x && (rule->kinds >> om_type_kind(x->type) & 1)));
}

// NULL where the rule is not for such a node.
static om_draft *by_rule(om_legalizer *legalizer, om_node *node, const om_rewrite *rule,
                         om_goal goal, const om_draft *parent) {
    for (const om_draft *outer = parent; outer; outer = outer->parent)
        if (outer->rule == rule)
            return NULL;
    om_facts_need_types(&legalizer->facts);
    if (!suits(rule, node))
        return NULL;
    om_draft *draft = om_draft_new(legalizer, node, parent);
    om_builder *b = &draft->builder;
    draft->rule = rule;
    om_draft_stage(draft, goal.opset);
    if (node->op && !node->domain.len && node->schema->since < OM_RULE_OPSET) {
        b->opset = OM_RULE_OPSET;
        om_take_steps(b);
    }
    // A step may have put nodes behind it, which read its output.
    if (b->obstacle || b->node->next)
        return NULL;
    om_value *first = rule->write(b, om_node_input(b->node, 0));
    if (first)
        take_results(draft, first);
    goal.may_rewrite = true;
    return first || b->obstacle ? finish(draft, goal) : NULL;
}

static om_draft *by_widening(om_legalizer *legalizer, om_node *node, om_goal goal,
                             const om_draft *parent) {
    om_draft *draft = om_draft_new(legalizer, node, parent);
    om_draft_stage(draft, goal.opset);
    om_widen(draft, goal.demand);
    return draft->to && !finish(draft, goal)->builder.obstacle ? draft : NULL;
}

static bool is_exact(const om_draft *draft) {
    return draft && !draft->builder.obstacle && draft->builder.grade == OM_EXACT;
}

// The earlier one wins a tie.
static om_draft *better(om_draft *earlier, om_draft *later) {
    if (!earlier || !later)
        return earlier ? earlier : later;
    if (earlier->builder.obstacle || later->builder.obstacle)
        return later->builder.obstacle ? earlier : later;
    return later->builder.grade < earlier->builder.grade ? later : earlier;
}

// Leaving a node out is simplest, and other types are simpler than other operators.
static om_draft *rewrite(om_legalizer *legalizer, om_node *node, om_goal goal,
                         const om_draft *parent, bool may_widen) {
    om_draft *best = NULL;
    for (int leaves_out = 1; leaves_out >= 0; leaves_out--) {
        const om_rewrite *rule = om_rule_for(node, 0);
        for (size_t i = 1; rule && !is_exact(best); rule = om_rule_for(node, i++))
            if ((rule->as == NULL) == leaves_out)
                best = better(best, by_rule(legalizer, node, rule, goal, parent));
        if (leaves_out && may_widen && !is_exact(best))
            best = better(best, by_widening(legalizer, node, goal, parent));
    }
    return best;
}

static om_draft *refusal(om_legalizer *legalizer, om_node *node, const om_draft *parent) {
    om_draft *draft = om_draft_new(legalizer, node, parent);
    om_builder *b = &draft->builder;
    om_type refused = node->schema ? om_refused_operand(node->schema, node) : 0;
    if (!node->schema)
        om_obstruct(b, "no rule covers this use of it");
    else if (refused)
        om_obstruct(b, "version %d of %s does not take %s", node->schema->since, node->schema->name,
                    om_type_name(b->ctx, refused));
    else if (om_meets(legalizer, node, OM_TYPES))
        om_obstruct(b, "%s cannot run version %d of %s", target_of(legalizer)->title,
                    node->schema->since, node->schema->name);
    else
        om_obstruct(b, "the types of its operands do not fit");
    return draft;
}

// Whether a runtime has a body for an operator can depend on the opset, and not only on the
// operator's version. Only a stage has the goal's opset.
static bool may_hang_on_opset(const om_schema *schema, om_goal goal) {
    return schema->has_function && goal.demand == OM_KERNELS;
}

static om_draft *by_steps(om_legalizer *legalizer, om_node *node, om_goal goal,
                          const om_draft *parent) {
    om_draft *draft = om_draft_new(legalizer, node, parent);
    om_node restamped = *node;
    draft->schema = restamped.schema = om_restamped(legalizer, node, goal.opset);
    if (draft->schema && !may_hang_on_opset(draft->schema, goal) &&
        om_meets(legalizer, &restamped, goal.demand))
        return draft;
    om_draft_stage(draft, goal.opset);
    om_take_steps(&draft->builder);
    return draft;
}

static om_draft *best_draft(om_legalizer *legalizer, om_node *node, om_goal goal,
                            const om_draft *parent) {
    if (!node->schema || is_in_form(legalizer, node, goal.opset)) {
        om_draft *best =
            goal.may_rewrite ? rewrite(legalizer, node, goal, parent, node->schema != NULL) : NULL;
        return best ? best : refusal(legalizer, node, parent);
    }
    om_draft *stepped = by_steps(legalizer, node, goal, parent);
    if (!stepped->builder.obstacle)
        return stepped->stage ? finish(stepped, goal) : stepped;
    bool is_withdrawn =
        node->schema->since <= goal.opset && !om_schema_at(legalizer, node, goal.opset);
    if (!goal.may_rewrite && !is_withdrawn)
        return stepped;
    om_draft *rewritten = rewrite(legalizer, node, goal, parent, false);
    return rewritten ? rewritten : stepped;
}

om_draft *om_draft_conversion(om_legalizer *legalizer, om_node *node, om_goal goal) {
    bool is_unchanged = is_in_form(legalizer, node, goal.opset);
    if (is_unchanged && !may_hang_on_opset(node->schema, goal))
        goal.demand = OM_FORM;
    // Only a few later versions allow less, so a node on its way up needs no inference.
    if (goal.demand == OM_TYPES && node->schema->since <= goal.opset)
        goal.demand = OM_FORM;
    while (!om_meets(legalizer, node, goal.demand))
        goal.demand = goal.demand == OM_KERNELS ? OM_TYPES : OM_FORM;
    if (!is_unchanged)
        return best_draft(legalizer, node, goal, NULL);
    om_draft *same = om_draft_new(legalizer, node, NULL);
    same->schema = node->schema;
    if (!may_hang_on_opset(node->schema, goal))
        return same;
    om_draft_stage(same, goal.opset);
    return finish(same, goal);
}

om_draft *om_draft_remedy(om_legalizer *legalizer, om_node *node, om_demand demand) {
    om_goal goal = {om_graph_opset(node->graph, node->domain), demand, true};
    return best_draft(legalizer, node, goal, NULL);
}

om_draft *om_draft_rule(om_legalizer *legalizer, om_node *node, const om_rewrite *rule,
                        om_goal goal) {
    om_draft *draft = by_rule(legalizer, node, rule, goal, NULL);
    return draft ? draft : refusal(legalizer, node, NULL);
}
