// Whether each call gives its function what the function's nodes need. A call that does not loses
// its `callee`, and is not checked further.
#include "repair/versions/versions.h"

// What a function does with one of its attributes.
typedef struct attr_need {
    om_str name;
    om_attr_kind kind;
    bool required;
} attr_need;

typedef struct needs {
    OM_VEC(attr_need *) attrs;
    om_map by_name;
} needs;

typedef struct checker {
    om_versions *v;
    om_map needs;   // by function
    bool *required; // by value id: a node cannot do without it
} checker;

static needs *needs_of(checker *c, const om_function *function) {
    void **slot = om_map_slot_id(c->v->ctx, &c->needs, (uintptr_t)function);
    if (!*slot)
        *slot = OM_NEW(c->v->ctx, needs);
    return *slot;
}

static om_attr *default_of(const om_function *function, om_str name) {
    for (size_t i = 0; i < function->attr_defaults.count; i++)
        if (om_str_eq(function->attr_defaults.items[i].name, name))
            return &function->attr_defaults.items[i];
    return NULL;
}

static void declare_attribute(om_versions *v, const om_node *node, om_str name) {
    om_function *function = node->graph->function;
    for (size_t i = 0; i < function->attr_names.count; i++)
        if (om_str_eq(function->attr_names.items[i], name))
            return;
    om_finding finding = {
        .code = OM_CODE_CALL_MISMATCH,
        .node = node,
        .rejected_by = OM_BY_CHECKER,
        .message = om_format(v->ctx, "%s refers to attribute %.*s, which %s does not declare",
                             om_node_label(node), OM_S(name), om_graph_title(function->body)),
        .repair = "declare the attribute",
        .grade = OM_INFERRED};
    if (om_finding_add(v->findings, finding)->fixed) {
        OM_PUSH(v->ctx, function->attr_names, name);
        om_touch_graph(function->body);
    }
}

static void need_attribute(checker *c, om_node *node, om_str name, om_attr_kind kind,
                           bool required) {
    om_function *function = node->graph->function;
    if (!function)
        return;
    needs *known = needs_of(c, function);
    void **slot = om_map_slot(c->v->ctx, &known->by_name, name);
    om_attr *fallback = default_of(function, name);
    if (!*slot) {
        attr_need *added = *slot = OM_NEW(c->v->ctx, attr_need);
        *added = (attr_need){name, kind, false};
        OM_PUSH(c->v->ctx, known->attrs, added);
        if (!fallback)
            declare_attribute(c->v, node, name);
        else if (!om_mend_kind(c->v, node, fallback, kind, OM_BY_ORT))
            om_unbind(node);
    }
    attr_need *need = om_map_get(&known->by_name, name);
    need->required |= required && !fallback;
    // One attribute cannot be of two kinds, so this node never gets what it asks for.
    if (need->kind != kind)
        om_unbind(node);
}

static void require(checker *c, const om_value *value) {
    if (value && value->kind == OM_VALUE_INPUT)
        c->required[value->id] = true;
}

static void learn_from_operator(checker *c, om_node *node) {
    const om_schema *schema = node->schema;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (om_schema_input(schema, i)->arity != OM_OPTIONAL)
            require(c, node->inputs[i]);
    for (uint32_t k = 0; k < node->attr_count; k++) {
        const om_attr *attr = &node->attrs[k];
        const om_attr_spec *spec = attr->ref.len ? om_schema_attr(schema, attr->name) : NULL;
        bool is_only_value = schema->op == OM_OP_Constant && node->attr_count == 1;
        if (spec)
            need_attribute(c, node, attr->ref, spec->kind, spec->required || is_only_value);
    }
}

static bool report(om_versions *v, const om_node *call, unsigned by, const char *problem,
                   const char *repair, om_grade grade) {
    om_finding finding = {.code = OM_CODE_CALL_MISMATCH,
                          .node = call,
                          .rejected_by = by,
                          .message = om_format(v->ctx, "%s %s", om_node_label(call), problem),
                          .repair = repair,
                          .grade = grade,
                          .kind = problem};
    return om_finding_add(v->findings, finding)->fixed;
}

static bool check_inputs(checker *c, om_node *call) {
    om_versions *v = c->v;
    const om_decls *formals = &call->callee->body->inputs;
    om_str name = call->callee->name;
    if (call->input_count > formals->count) {
        om_grade grade = OM_EXACT;
        for (size_t i = formals->count; i < call->input_count; i++)
            if (call->inputs[i])
                grade = OM_GUESS;
        if (!report(v, call, OM_BY_ORT,
                    om_format(v->ctx, "passes %u input%s to %.*s, which takes %zu",
                              call->input_count, om_plural(call->input_count), OM_S(name),
                              formals->count),
                    "remove the inputs at the end", grade))
            return false;
        call->input_count = (uint32_t)formals->count;
        om_touch_node(call);
    }
    for (size_t i = 0; i < formals->count; i++) {
        if (!c->required[formals->items[i]->value->id])
            continue;
        if (!om_node_input(call, i))
            return report(v, call, OM_BY_ORT,
                          om_format(v->ctx, "leaves out input '%.*s', which %.*s needs",
                                    OM_S(formals->items[i]->name), OM_S(name)),
                          NULL, OM_EXACT);
        require(c, call->inputs[i]);
    }
    return true;
}

static bool check_outputs(om_versions *v, om_node *call) {
    size_t count = call->callee->body->outputs.count;
    if (call->output_count == count)
        return true;
    const char *repair = "give the call further outputs that nothing uses";
    if (call->output_count > count)
        repair =
            om_uses_outputs_from(v, call, count) ? NULL : "remove the unused outputs at the end";
    if (!report(v, call, OM_BY_ORT,
                om_format(v->ctx, "takes %u output%s from %.*s, which gives %zu",
                          call->output_count, om_plural(call->output_count),
                          OM_S(call->callee->name), count),
                repair, OM_EXACT))
        return false;
    om_fill_outputs(call, count);
    call->output_count = (uint32_t)count;
    om_touch_node(call);
    return true;
}

static bool check_attributes(checker *c, om_node *call) {
    om_versions *v = c->v;
    const needs *wanted = needs_of(c, call->callee);
    for (size_t i = 0; i < wanted->attrs.count; i++) {
        const attr_need *need = wanted->attrs.items[i];
        om_attr *attr = om_node_own_attr(call, om_cstr(v->ctx, need->name));
        if (need->required && (!attr || (attr->ref.len && !call->graph->function))) {
            const char *problem = om_format(v->ctx, "leaves out attribute %.*s, which %.*s needs",
                                            OM_S(need->name), OM_S(call->callee->name));
            return report(v, call, OM_BY_BOTH, problem, NULL, OM_EXACT);
        }
        // A reference is replaced whole, so the kind that it states does not count.
        bool is_passed_on = attr && attr->ref.len && attr->kind != OM_ATTR_UNSET;
        if (attr && !is_passed_on && !om_mend_kind(v, call, attr, need->kind, OM_BY_ORT))
            return false;
        if (attr && attr->ref.len)
            need_attribute(c, call, attr->ref, need->kind, need->required);
    }
    // The function has no use for one that is still without a kind, so any will do.
    for (uint32_t i = 0; i < call->attr_count; i++)
        if (call->attrs[i].kind == OM_ATTR_UNSET)
            om_mend_kind(v, call, &call->attrs[i], OM_ATTR_INT, OM_BY_BOTH);
    return true;
}

static void drop_repeated_names(om_versions *v, om_function *function) {
    om_map seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < function->attr_names.count; i++) {
        om_str name = function->attr_names.items[i];
        void **slot = om_map_slot(v->ctx, &seen, name);
        if (*slot &&
            om_finding_add(v->findings,
                           (om_finding){.code = OM_CODE_DUPLICATE_ATTRIBUTE,
                                        .rejected_by = OM_BY_CHECKER,
                                        .message = om_format(
                                            v->ctx, "%s declares attribute %.*s more than once",
                                            om_graph_title(function->body), OM_S(name)),
                                        .repair = "keep one"})
                ->fixed) {
            om_touch_graph(function->body);
            continue;
        }
        *slot = function;
        function->attr_names.items[kept++] = name;
    }
    function->attr_names.count = kept;
}

void om_check_calls(om_versions *v) {
    if (!v->model->functions.count)
        return;
    for (size_t i = 0; i < v->model->functions.count; i++)
        drop_repeated_names(v, v->model->functions.items[i]);
    checker c = {.v = v, .required = OM_ARRAY(v->ctx, bool, v->model->value_count)};
    // A function's nodes come before its calls.
    om_nodes nodes = om_model_nodes(v->model);
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (node->schema && node->graph->function)
            learn_from_operator(&c, node);
        else if (node->callee &&
                 !(check_inputs(&c, node) && check_outputs(v, node) && check_attributes(&c, node)))
            node->callee = NULL;
    }
}
