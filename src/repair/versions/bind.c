// Gives each node the version of its operator that it is written in, repairing what keeps it from
// fitting any.
#include "repair/constraints.h"
#include "repair/versions/versions.h"

void om_unbind(om_node *node) {
    node->schema = NULL;
    node->op = OM_OP_OTHER;
}

static void bind(om_versions *v, om_node *node, const om_schema *schema) {
    node->schema = schema;
    node->op = schema->op;
    if (node->has_graphs)
        OM_PUSH(v->ctx, v->holders, node);
    if (schema->op == OM_OP_GroupNormalization && !schema->deprecated && om_scales_by_group(node))
        OM_PUSH(v->ctx, v->group_norms, node);
    om_check_attribute_values(v->findings, node);
}

static bool bind_to_nearest_form(om_versions *v, om_node *node, int64_t opset) {
    const om_schema *form = om_form_nearest(node, opset);
    if (!form)
        return false;
    bind(v, node, form);
    if (form->deprecated || form != om_schema_find(NULL, node->domain, node->op_type, opset))
        OM_PUSH(v->ctx, v->strays, node);
    // A removed operator's last schema repeats the one before, from which its conversion starts.
    if (form->deprecated && om_schema_previous(form))
        node->schema = om_schema_previous(form);
    return true;
}

static void report_misfit(om_versions *v, const om_node *node, const om_schema *schema) {
    om_finding_add(v->findings,
                   (om_finding){.code = OM_CODE_OPERAND_COUNT,
                                .node = node,
                                .rejected_by = om_form_rejecters(schema),
                                .message = om_format(v->ctx,
                                                     schema->op == OM_OP_Resize
                                                         ? "%s has neither scales nor sizes"
                                                         : "%s is written in the form of no opset",
                                                     om_node_label(node))});
}

// Repairs the node by `schema` alone. Returns false, having said why, if it cannot fit.
static bool mend_form(om_versions *v, om_node *node, const om_schema *schema) {
    om_mend_unknown_attributes(v, node, schema, true);
    bool fits = om_mend_operands(v, node, schema);
    for (uint32_t i = 0; i < node->attr_count; i++) {
        om_attr *attr = &node->attrs[i];
        const om_attr_spec *spec = om_schema_attr(schema, attr->name);
        if (spec)
            fits &= om_mend_kind(v, node, attr, spec->kind, om_form_rejecters(schema));
        else
            fits &= om_attr_is_tolerated(schema, attr->name);
    }
    return fits && om_has_required_attributes(v, node, schema);
}

// Empty names at the end of the inputs say nothing, and may hide another version's form.
static bool is_other_form_when_trimmed(om_node *node, const om_schema *schema, int64_t opset) {
    om_node trimmed = *node;
    while (trimmed.input_count && !trimmed.inputs[trimmed.input_count - 1])
        trimmed.input_count--;
    const om_schema *form = om_form_nearest(&trimmed, opset);
    if (!form || form == schema)
        return false;
    node->input_count = trimmed.input_count;
    om_touch_node(node);
    return true;
}

// skl2onnx wrote a tree's doubles as a tensor under the name of the list of floats. Opset 3 of
// ai.onnx.ml has attributes for them; as floats, large thresholds would send rows the wrong way.
static void keep_doubles(om_versions *v, om_node *node, const om_schema *newest) {
    for (uint32_t i = 0; node->domain.len && i < node->attr_count; i++) {
        om_attr *attr = &node->attrs[i];
        if (attr->kind != OM_ATTR_TENSOR || !attr->t || attr->t->elem != OM_DOUBLE)
            continue;
        const char *name = om_format(v->ctx, "%.*s_as_tensor", OM_S(attr->name));
        if (!om_schema_attr(newest, om_str_of(name)) || om_node_own_attr(node, name))
            continue;
        om_finding finding = {
            .code = OM_CODE_ATTRIBUTE_KIND,
            .node = node,
            .rejected_by = OM_BY_BOTH,
            .message = om_format(v->ctx, "attribute %.*s of %s holds doubles, and must hold floats",
                                 OM_S(attr->name), om_node_label(node)),
            .repair = "keep the doubles, in the attribute whose name ends in _as_tensor",
            .kind = newest->name};
        if (om_finding_add(v->findings, finding)->fixed) {
            attr->name = om_str_of(name);
            attr->edited = true;
            om_touch_node(node);
        }
    }
}

static void bind_standard(om_versions *v, om_node *node, const om_schema *newest, int64_t opset) {
    const om_schema *schema = newest;
    while (schema->since > opset && om_schema_previous(schema))
        schema = om_schema_previous(schema);
    keep_doubles(v, node, newest);
    om_mend_encodings(v, node, schema);
    om_mend_unknown_attributes(v, node, schema, false);
    if (bind_to_nearest_form(v, node, opset))
        return;
    if (!is_other_form_when_trimmed(node, schema, opset) && !mend_form(v, node, schema))
        return;
    if (!bind_to_nearest_form(v, node, opset))
        report_misfit(v, node, schema);
}

static void bind_to_runtime(om_versions *v, om_node *node, const om_schema *schema) {
    const om_schema *form = schema;
    if (schema->deprecated)
        form = om_schema_find(v->target, node->domain, node->op_type, schema->since - 1);
    om_mend_encodings(v, node, form);
    if (!om_form_fits(node, form) && !mend_form(v, node, form))
        return;
    bind(v, node, form);
    if (schema->deprecated)
        OM_PUSH(v->ctx, v->strays, node);
    else
        om_warn_of_runtime_operator(v, node);
}

static void bind_slowly(om_versions *v, om_node *node, const om_schema *schema, int64_t opset) {
    const om_schema *standard = om_schema_find(NULL, node->domain, node->op_type, INT64_MAX);
    bool is_runtime_own = schema && schema->runtime_only &&
                          (!schema->deprecated || om_schema_find(v->target, node->domain,
                                                                 node->op_type, schema->since - 1));
    // TensorFlow's OneHot shares its name with ONNX's, and has more operands.
    const om_rewrite *leftover = standard && !node->schema ? om_rule_for(node, 0) : NULL;
    if (leftover && node->input_count >= leftover->inputs)
        standard = NULL;
    // ONNX Runtime had some operators before ONNX did. Only this one changed on the way.
    if (standard && !(is_runtime_own && standard->op == OM_OP_MeanVarianceNormalization))
        bind_standard(v, node, standard, opset);
    else if (is_runtime_own)
        bind_to_runtime(v, node, schema);
    else if (om_mend_operator(v, node))
        om_bind_node(v, node, om_graph_opset(node->graph, node->domain));
    else
        om_mend_encodings(v, node, NULL);
}

static void note_call(om_versions *v, om_node *node) {
    void **slot = om_map_slot_id(v->ctx, &v->converter->calls, (uintptr_t)node->callee);
    if (!*slot)
        *slot = OM_NEW(v->ctx, om_nodes);
    om_nodes *calls = *slot;
    OM_PUSH(v->ctx, *calls, node);
    om_mend_encodings(v, node, NULL);
}

void om_bind_node(om_versions *v, om_node *node, int64_t opset) {
    if (node->callee) {
        note_call(v, node);
        return;
    }
    const om_schema *schema = om_schema_find(v->target, node->domain, node->op_type, opset);
    if (schema && !schema->deprecated && !schema->runtime_only &&
        (!node->attr_count || om_attributes_look_sound(node)) && om_form_fits(node, schema))
        bind(v, node, schema);
    else
        bind_slowly(v, node, schema, opset);
}

typedef struct binder {
    om_versions *v;
    om_graph *body;
    om_map opsets;        // by domain: the version that the body imports, or 0
    const int64_t *usual; // the entry of the default domain, once a node has used it
} binder;

static void respell_domain(om_versions *v, om_node *node) {
    om_finding finding = {
        .code = OM_CODE_DOMAIN_SPELLING,
        .node = node,
        .rejected_by = OM_BY_CHECKER,
        .message = om_format(v->ctx, "%s calls the default domain ai.onnx", om_node_label(node)),
        .repair = "write the default domain as the empty string"};
    if (om_finding_add(v->findings, finding)->fixed) {
        node->domain = om_str_of("");
        om_touch_node(node);
    }
}

static int64_t opset_of(binder *b, om_node *node) {
    if (!node->domain.len && b->usual)
        return *b->usual;
    om_versions *v = b->v;
    bool is_default = om_domain_is_default(node->domain);
    if (is_default && node->domain.len)
        respell_domain(v, node);
    void **slot = om_map_slot(v->ctx, &b->opsets, is_default ? om_str_of("") : node->domain);
    if (!*slot) {
        const om_function *function = b->body->function;
        const om_import *import =
            om_import_find(function ? &function->imports : &v->model->imports, node->domain);
        int64_t opset = import ? import->version : 0;
        // Any number will do for a domain that is not ONNX's own.
        if (import && opset < 1 && !om_newest_opset(node->domain))
            opset = 1;
        *slot = om_copy(v->ctx, &opset, 1, sizeof opset);
        OM_PUSH(v->ctx, v->domain_uses, ((om_domain_use){b->body, node}));
    }
    if (is_default)
        b->usual = *slot;
    return *(const int64_t *)*slot;
}

static void bind_graph(binder *b, om_graph *graph) {
    om_versions *v = b->v;
    if (graph->initializers.count)
        OM_PUSH(v->ctx, v->initialized, graph);
    for (om_node *node = graph->first; node; node = node->next) {
        int64_t opset = opset_of(b, node);
        if (opset > 0)
            om_bind_node(v, node, opset);
        else
            OM_PUSH(v->ctx, v->unimported, node);
        om_graph *subgraph;
        for (size_t i = 0; (subgraph = om_node_graph(node, i)); i++)
            bind_graph(b, subgraph);
    }
}

void om_bind_body(om_versions *v, om_graph *body) {
    bind_graph(&(binder){.v = v, .body = body}, body);
}
