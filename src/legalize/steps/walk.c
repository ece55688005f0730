// Taking a node from one version of its operator to another.
#include "legalize/draft.h"
#include "legalize/steps/steps.h"
#include "ops/form.h"

typedef struct step_list {
    const om_version_step *items;
    size_t count;
} step_list;

// The operator's rows that lie between the two opsets.
static step_list steps_between(om_op op, int64_t one, int64_t other) {
    int64_t low = one < other ? one : other, high = one < other ? other : one;
    step_list steps = {0};
    for (const om_version_step *step = om_version_steps[op]; step && step->since; step++)
        if (step->since > low && step->since <= high && !steps.count++)
            steps.items = step;
    return steps;
}

bool om_meaning_may_change(const om_legalizer *legalizer, om_op op, int64_t one, int64_t other) {
    (void)legalizer;
    step_list steps = steps_between(op, one, other);
    for (size_t i = 0; i < steps.count; i++)
        if (steps.items[i].changes_meaning)
            return true;
    return false;
}

const om_schema *om_schema_at(const om_legalizer *legalizer, const om_node *node, int64_t opset) {
    // The runtime's operator of the same name would be no standard model.
    const om_target *target =
        node->schema->runtime_only ? &legalizer->findings->run->options->target : NULL;
    const om_schema *schema = om_schema_find(target, node->domain, node->op_type, opset);
    return schema && !schema->deprecated ? schema : NULL;
}

const om_schema *om_restamped(const om_legalizer *legalizer, const om_node *node, int64_t opset) {
    const om_schema *schema = om_schema_at(legalizer, node, opset);
    bool is_plain = schema && !steps_between(node->op, node->schema->since, opset).count;
    return is_plain && om_form_fits(node, schema) ? schema : NULL;
}

static void cross(om_builder *b, const om_schema *newer, bool upward) {
    step_list steps = steps_between(newer->op, newer->since - 1, newer->since);
    for (size_t i = 0; i < steps.count && !b->obstacle; i++) {
        const om_version_step *step = &steps.items[upward ? i : steps.count - 1 - i];
        om_step_function *apply = upward ? step->up : step->down;
        if (apply && !step->attr && om_node_has_refs(b->node))
            om_obstruct(b, "it takes an attribute from the function's caller");
        else if (apply)
            apply(b, step);
        b->site.before = b->node;
    }
}

void om_take_steps(om_builder *b) {
    om_node *node = b->node;
    const om_schema *other = om_schema_next(node->schema);
    if (node->schema->since > b->opset && !om_schema_at(b->legalizer, node, b->opset))
        om_obstruct(b, "opset %lld does not have this operator", (long long)b->opset);
    for (; !b->obstacle && other && other->since <= b->opset;
         other = om_schema_next(node->schema)) {
        node->schema = other;
        // A hint for working in place, which the first version of many operators had.
        om_node_remove_attr(node, "consumed_inputs");
        cross(b, other, true);
    }
    while (!b->obstacle && node->schema->since > b->opset && om_schema_previous(node->schema)) {
        cross(b, node->schema, false);
        node->schema = om_schema_previous(node->schema);
    }
    other = om_schema_at(b->legalizer, node, b->opset);
    if (!other)
        om_obstruct(b, "opset %lld does not have this operator", (long long)b->opset);
    else if (!om_form_fits(node, other))
        om_obstruct(b, "it uses an operand or attribute that opset %lld lacks",
                    (long long)b->opset);
    if (b->obstacle)
        return;
    node->schema = other;
    node->op = other->op;
}

om_value *om_step_behind(om_builder *b, size_t index) {
    b->site.before = b->node->next;
    om_value *result = om_node_divert_output(b->node, index);
    b->node->outputs[index]->shape = NULL;
    return result;
}
