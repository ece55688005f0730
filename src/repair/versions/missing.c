// Required attributes that a node lacks. A few can be read off its operands; none is made up.
#include "repair/versions/versions.h"

static om_finding lack_of(om_versions *v, const om_node *node, const char *name, unsigned by) {
    return (om_finding){
        .code = OM_CODE_MISSING_ATTRIBUTE,
        .node = node,
        .rejected_by = by,
        .message = om_format(v->ctx, "%s lacks its attribute %s", om_node_label(node), name),
        .kind = om_format(v->ctx, "%.*s %s", OM_S(node->op_type), name)};
}

static const char *first_missing(const om_node *node, const om_schema *schema) {
    for (uint8_t i = 0; i < schema->attr_count; i++) {
        const om_attr *attr = om_node_own_attr(node, schema->attrs[i].name);
        // Outside a function, a reference leads nowhere.
        if (schema->attrs[i].required && (!attr || (attr->ref.len && !node->graph->function)))
            return schema->attrs[i].name;
    }
    return schema->op == OM_OP_Constant && !node->attr_count ? "value" : NULL;
}

bool om_has_required_attributes(om_versions *v, om_node *node, const om_schema *schema) {
    const char *name = first_missing(node, schema);
    if (!name)
        return true;
    if (schema->op == OM_OP_Concat || (schema->op == OM_OP_Cast && schema->since > 1))
        OM_PUSH(v->ctx, v->incomplete, node);
    else
        om_finding_add(v->findings, lack_of(v, node, name, om_form_rejecters(schema)));
    return false;
}

static const om_decl *declaration_of(const om_value *value) {
    const om_decls *outputs = &value->graph->outputs;
    for (size_t i = 0; !value->decl && i < outputs->count; i++)
        if (outputs->items[i]->value == value)
            return outputs->items[i];
    return value->decl;
}

// The one axis along which the inputs, or an input and the declared result, differ; else -1.
static int64_t joined_axis(om_facts *facts, const om_node *node) {
    int rank = om_fact_rank(facts, node->inputs[0]);
    const om_decl *result = declaration_of(node->outputs[0]);
    int64_t found = rank == 1 ? 0 : -1;
    for (int axis = 0; rank > 1 && axis < rank; axis++) {
        int64_t size = om_fact_dim(facts, node->inputs[0], axis);
        bool differs = result && result->rank == rank && result->dims[axis].has_size &&
                       result->dims[axis].size != size;
        for (uint32_t i = 1; i < node->input_count && !differs; i++) {
            int64_t other = om_fact_dim(facts, node->inputs[i], axis);
            differs = other >= 0 && other != size;
        }
        if (size < 0 || !differs)
            continue;
        if (found >= 0)
            return -1;
        found = axis;
    }
    return found;
}

static void supply(om_versions *v, om_node *node) {
    bool is_cast = om_str_is(node->op_type, "Cast");
    const char *name = is_cast ? "to" : "axis";
    const om_decl *result = declaration_of(node->outputs[0]);
    int64_t number = result && om_type_is_tensor(result->type) ? (int64_t)result->type : -1;
    if (!is_cast)
        number = joined_axis(&v->converter->facts, node);
    om_finding finding = lack_of(v, node, name, OM_BY_BOTH);
    finding.grade = OM_INFERRED;
    if (number >= 0)
        finding.repair = is_cast ? "take it from the declared type of the result"
                                 : "set it to the only axis that the shapes allow";
    if (!om_finding_add(v->findings, finding)->fixed)
        return;
    om_node_set_attr(node, name, OM_ATTR_INT)->i = number;
    om_bind_node(v, node, om_graph_opset(node->graph, node->domain));
}

void om_supply_attributes(om_versions *v) {
    for (size_t i = 0; i < v->incomplete.count; i++)
        supply(v, v->incomplete.items[i]);
    // What was inferred without these nodes is incomplete.
    if (v->incomplete.count)
        v->converter->facts = (om_facts){.run = v->run};
}
