// Nodes with too many inputs or outputs, or too few.
#include "repair/versions/versions.h"

void om_fill_outputs(om_node *node, size_t count) {
    for (size_t i = count; i-- > 0;)
        if (!om_node_output(node, i))
            om_node_set_output(node, i, om_value_fresh(node->graph, om_str_of("unused"), 0));
}

bool om_uses_outputs_from(om_versions *v, const om_node *node, size_t first) {
    for (size_t i = first; i < node->output_count; i++)
        if (om_is_used(v->findings, node->outputs[i]))
            return true;
    return false;
}

// Returns whether to make the repair.
static bool report(om_versions *v, const om_node *node, unsigned by, const char *problem,
                   const char *repair, om_grade grade) {
    om_finding finding = {.code = OM_CODE_OPERAND_COUNT,
                          .node = node,
                          .rejected_by = by,
                          .message = om_format(v->ctx, "%s %s", om_node_label(node), problem),
                          .repair = repair,
                          .grade = grade,
                          .kind = om_format(v->ctx, "%.*s %s", OM_S(node->op_type), problem)};
    return om_finding_add(v->findings, finding)->fixed;
}

static bool trim_inputs(om_versions *v, om_node *node, const om_schema *schema) {
    uint32_t most = (uint32_t)schema->max_inputs;
    bool are_empty = true;
    for (uint32_t i = most; i < node->input_count; i++)
        are_empty &= !node->inputs[i];
    const char *problem =
        om_format(v->ctx, "has %u input%s, and %s takes at most %u", node->input_count,
                  om_plural(node->input_count), schema->name, most);
    if (!report(v, node, om_form_rejecters(schema), problem,
                are_empty ? "remove the empty ones at the end" : NULL, OM_EXACT))
        return false;
    node->input_count = most;
    om_touch_node(node);
    return true;
}

static bool close_gaps(om_versions *v, om_node *node, const om_schema *schema) {
    uint32_t first = schema->input_count - 1U, kept = first;
    for (uint32_t i = first; i < node->input_count; i++)
        kept += node->inputs[i] != NULL;
    bool has_enough = (int64_t)kept >= schema->min_inputs && kept > first;
    if (!report(v, node, OM_BY_RUN, "has an empty name in its list of inputs",
                has_enough ? "remove the empty names" : NULL, OM_GUESS))
        return false;
    kept = first;
    for (uint32_t i = first; i < node->input_count; i++)
        if (node->inputs[i])
            node->inputs[kept++] = node->inputs[i];
    node->input_count = kept;
    om_touch_node(node);
    return true;
}

static bool mend_inputs(om_versions *v, om_node *node, const om_schema *schema) {
    if ((int64_t)node->input_count > schema->max_inputs && !trim_inputs(v, node, schema))
        return false;
    uint32_t least = (uint32_t)schema->min_inputs;
    for (uint32_t i = 0; i < node->input_count || i < least; i++) {
        const om_formal *formal = om_schema_input(schema, i);
        if (om_node_input(node, i) || !formal || formal->arity == OM_OPTIONAL)
            continue;
        // ONNX Runtime's own operators use gaps in their lists, in ways that schemas do not tell.
        if (formal->arity != OM_SINGLE && i < node->input_count && schema->runtime_only)
            return false;
        if (formal->arity == OM_VARIADIC && i < node->input_count)
            return close_gaps(v, node, schema);
        const char *problem = om_format(v->ctx, "lacks its input %u, %s", i + 1, formal->name);
        return report(v, node, om_form_rejecters(schema), problem, NULL, OM_EXACT);
    }
    if (node->input_count >= least)
        return true;
    if (!report(v, node, om_form_rejecters(schema),
                om_format(v->ctx, "lists fewer than %u inputs", least),
                "list the optional ones as empty names", OM_EXACT))
        return false;
    om_node_set_input(node, least - 1, NULL);
    return true;
}

static bool trim_outputs(om_versions *v, om_node *node, const om_schema *schema, uint32_t most) {
    const char *problem = om_format(v->ctx, "has %u outputs, and this %s gives %u",
                                    node->output_count, schema->name, most);
    // The further outputs of a BatchNormalization may have been meant to ask for training.
    om_grade grade = schema->op == OM_OP_BatchNormalization ? OM_INFERRED : OM_EXACT;
    if (!report(v, node, om_form_rejecters(schema), problem,
                om_uses_outputs_from(v, node, most) ? NULL : "remove the unused ones at the end",
                grade))
        return false;
    for (uint32_t i = most; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->producer = NULL;
    node->output_count = most;
    om_touch_node(node);
    return true;
}

static bool mend_outputs(om_versions *v, om_node *node, const om_schema *schema) {
    uint32_t least = (uint32_t)schema->min_outputs, most = (uint32_t)schema->max_outputs;
    if (schema->op == OM_OP_BatchNormalization && !om_outputs_fit(node, schema))
        least = most = om_attr_int(node, "training_mode", 0) ? most : 1;
    if (node->output_count > most && !trim_outputs(v, node, schema, most))
        return false;
    if (om_outputs_fit(node, schema))
        return true;
    // The checker lets a list of any length have gaps.
    unsigned by = om_form_rejecters(schema);
    if (node->output_count >= least && om_schema_output(schema, 0)->arity >= OM_VARIADIC)
        by = schema->op == OM_OP_If ? OM_BY_ORT : OM_BY_RUN;
    if (!report(v, node, by, "leaves out an output that must have a name",
                "give it a name that nothing uses", OM_EXACT))
        return false;
    om_fill_outputs(node, node->output_count > least ? node->output_count : least);
    return true;
}

bool om_mend_operands(om_versions *v, om_node *node, const om_schema *schema) {
    bool inputs_fit = mend_inputs(v, node, schema);
    return mend_outputs(v, node, schema) && inputs_fit;
}
