#include "repair/versions/form.h"
#include "repair/versions/steps.h"

om_converter om_converter_start(om_findings *findings) {
    om_converter converter = {.findings = findings, .facts = {.run = findings->run}};
    for (size_t i = om_version_step_count; i-- > 0;)
        converter.first_step[om_version_steps[i].op] = (uint8_t)(i + 1);
    return converter;
}

typedef struct step_list {
    const om_version_step *items;
    size_t count;
} step_list;

// The operator's rows that lie between the two opsets.
static step_list steps_between(const om_converter *converter, om_op op, int64_t one,
                               int64_t other) {
    int64_t low = one < other ? one : other, high = one < other ? other : one;
    step_list steps = {0};
    const om_version_step *end = om_version_steps + om_version_step_count;
    const om_version_step *step =
        converter->first_step[op] ? &om_version_steps[converter->first_step[op] - 1] : end;
    for (; step < end && step->op == op && step->since <= high; step++)
        if (step->since > low && !steps.count++)
            steps.items = step;
    return steps;
}

bool om_meaning_may_change(const om_converter *converter, om_op op, int64_t one, int64_t other) {
    step_list steps = steps_between(converter, op, one, other);
    for (size_t i = 0; i < steps.count; i++)
        if (steps.items[i].changes_meaning)
            return true;
    return false;
}

static bool refuses_references(om_conversion *c) {
    if (om_node_has_refs(c->node))
        om_obstruct(c, "it takes an attribute from the function's caller");
    return c->obstacle != NULL;
}

static void take_steps(om_conversion *c, const om_schema *newer, bool upward) {
    step_list steps = steps_between(c->converter, newer->op, newer->since - 1, newer->since);
    for (size_t i = 0; i < steps.count && !c->obstacle; i++) {
        const om_version_step *step = &steps.items[upward ? i : steps.count - 1 - i];
        om_step_function *apply = upward ? step->up : step->down;
        if (apply && (step->attr || !refuses_references(c)))
            apply(c, step);
    }
}

static void decompose(om_conversion *c) {
    om_node *node = c->node;
    om_value *result = refuses_references(c) ? NULL : om_decompose(c);
    if (!result) {
        om_obstruct(c, "opset %lld has nothing that can stand in for it", (long long)c->opset);
        return;
    }
    for (uint32_t i = 1; i < node->output_count; i++)
        if (om_is_used(c->converter->findings, om_node_output(c->original, i)))
            om_obstruct(c, "opset %lld cannot give its further outputs", (long long)c->opset);
    om_node_replace(node, result);
}

static const om_schema *schema_at(const om_converter *converter, const om_node *node,
                                  int64_t opset) {
    // The runtime's operator of the same name would be no standard model.
    const om_target *target =
        node->schema->runtime_only ? &converter->findings->run->options->target : NULL;
    const om_schema *schema = om_schema_find(target, node->domain, node->op_type, opset);
    return schema && !schema->deprecated ? schema : NULL;
}

static void walk(om_conversion *c) {
    om_node *node = c->node;
    const om_schema *other;
    if (node->schema->since > c->opset && !schema_at(c->converter, node, c->opset)) {
        if (c->flags & OM_MAY_DECOMPOSE)
            decompose(c);
        else
            om_obstruct(c, "opset %lld does not have this operator", (long long)c->opset);
        return;
    }
    for (other = om_schema_next(node->schema); other && other->since <= c->opset && !c->obstacle;
         other = om_schema_next(node->schema)) {
        node->schema = other;
        // A hint for working in place, which the first version of many operators had.
        om_node_remove_attr(node, "consumed_inputs");
        take_steps(c, other, true);
    }
    while (!c->obstacle && node->schema->since > c->opset && om_schema_previous(node->schema)) {
        take_steps(c, node->schema, false);
        node->schema = om_schema_previous(node->schema);
    }
    if (c->obstacle)
        return;
    other = schema_at(c->converter, node, c->opset);
    if (!other) {
        decompose(c);
        return;
    }
    node->schema = other;
    node->op = other->op;
    if (!om_form_fits(node, other))
        om_obstruct(c, "it uses an operand or attribute that opset %lld lacks",
                    (long long)c->opset);
}

void om_convert_helper(om_conversion *c, om_value *result, int64_t written) {
    om_conversion helper = *c;
    helper.original = helper.node = result->producer;
    helper.node->schema = om_schema_find(NULL, helper.node->domain, helper.node->op_type, written);
    walk(&helper);
    c->obstacle = helper.obstacle;
}

static om_conversion conversion_of(om_converter *converter, om_node *node, const om_node *original,
                                   int64_t opset, unsigned flags) {
    return (om_conversion){.converter = converter,
                           .facts = &converter->facts,
                           .ctx = node->graph->model->ctx,
                           .node = node,
                           .original = original,
                           .opset = opset,
                           .flags = flags};
}

// The node's new schema, if that is all that changes; else NULL.
static const om_schema *restamped(const om_converter *converter, const om_node *node,
                                  int64_t opset) {
    const om_schema *schema = schema_at(converter, node, opset);
    bool is_plain = schema && !steps_between(converter, node->op, node->schema->since, opset).count;
    return is_plain && om_form_fits(node, schema) ? schema : NULL;
}

void om_convert_node(om_converter *converter, om_node *node, int64_t opset, unsigned flags) {
    const om_schema *schema = restamped(converter, node, opset);
    if (schema) {
        node->schema = schema;
        node->op = schema->op;
        return;
    }
    om_conversion c = conversion_of(converter, node, node, opset, flags);
    walk(&c);
}

// Fills `vars`. Returns the first type that `schema` does not allow, or 0.
static om_type bind_types(om_facts *facts, const om_node *node, const om_schema *schema,
                          om_type *vars) {
    om_type refused = 0;
    for (size_t i = 0; i < (size_t)node->input_count + node->output_count; i++) {
        bool is_input = i < node->input_count;
        size_t index = is_input ? i : i - node->input_count;
        const om_formal *formal =
            is_input ? om_schema_input(schema, index) : om_schema_output(schema, index);
        om_type type = om_fact_type(facts, (is_input ? node->inputs : node->outputs)[index]);
        if (!formal || !om_type_elem(type))
            continue;
        if (!vars[formal->var])
            vars[formal->var] = type;
        if (!refused && !om_type_set_has(schema->vars[formal->var].allowed, type))
            refused = type;
    }
    return refused;
}

// Types that were wrong before are the type pass's to repair; a conversion must not spoil others.
static const char *lost_support(om_converter *converter, const om_node *before,
                                const om_node *after, const om_schema *schema, unsigned flags) {
    om_run *run = converter->findings->run;
    const om_target *target = &run->options->target;
    om_type old_vars[OM_MAX_VARS] = {0}, new_vars[OM_MAX_VARS] = {0};
    bool is_upward = schema->since >= before->schema->since;
    // Only a few later versions allow less, so a lone node on its way up needs no inference.
    if (schema == before->schema || (is_upward && !(flags & OM_KEEP_KERNELS)) ||
        bind_types(&converter->facts, before, before->schema, old_vars))
        return NULL;
    om_type refused = bind_types(&converter->facts, after, schema, new_vars);
    if (refused)
        return om_format(run->ctx, "version %d of %s does not take %s", schema->since, schema->name,
                         om_type_name(run->ctx, refused));
    if ((flags & OM_KEEP_KERNELS) && !om_target_runs(target, schema, after, new_vars) &&
        om_target_runs(target, before->schema, before, old_vars))
        return om_format(run->ctx, "%s cannot run version %d of %s", target->title, schema->since,
                         schema->name);
    return NULL;
}

// A copy of the node, alone in a model of its own that is stamped with `opset`. It reads the real
// inputs, which no step changes.
static om_node *stage_copy(om_ctx *ctx, const om_node *node, int64_t opset) {
    om_model *model = OM_NEW(ctx, om_model);
    *model = (om_model){.ctx = ctx, .graph = OM_NEW(ctx, om_graph)};
    model->graph->model = model;
    // Past the real ids, so that nothing takes a stand-in for a real value.
    model->value_count = node->graph->model->value_count;
    om_str standard = om_str_of("");
    if (!om_domain_is_default(node->domain))
        OM_PUSH(ctx, model->imports,
                ((om_import){standard, om_graph_opset(node->graph, standard)}));
    OM_PUSH(ctx, model->imports, ((om_import){node->domain, opset}));
    if (node->graph->function)
        model->graph->function = OM_NEW(ctx, om_function);

    om_node *copy = om_copy(ctx, node, 1, sizeof *node);
    om_node_link(copy, model->graph, NULL);
    copy->inputs = om_copy(ctx, node->inputs, node->input_count, sizeof *node->inputs);
    copy->attrs = om_copy(ctx, node->attrs, node->attr_count, sizeof *node->attrs);
    copy->outputs = OM_ARRAY(ctx, om_value *, node->output_count);
    for (uint32_t i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        copy->outputs[i] = om_value_new(model->graph, node->outputs[i]->name, OM_VALUE_RESULT);
        copy->outputs[i]->producer = copy;
    }
    return copy;
}

static const char *try_on_stage(om_conversion *c) {
    om_node *copy = c->node;
    const om_graph *stage = copy->graph;
    walk(c);
    for (const om_node *node = stage->first; node && !c->obstacle; node = node->next)
        if (!node->schema)
            om_obstruct(c, "opset %lld has no %.*s", (long long)c->opset, OM_S(node->op_type));
    bool is_decomposed = !copy->prev && stage->first != copy;
    if (c->obstacle || is_decomposed)
        return c->obstacle;
    // The stand-ins have no types; the real outputs do.
    for (uint32_t i = 0; i < copy->output_count; i++)
        if (copy->outputs[i] && copy->outputs[i]->producer == copy && !copy->outputs[i]->type)
            copy->outputs[i] = om_node_output(c->original, i);
    return lost_support(c->converter, c->original, copy, copy->schema, c->flags);
}

om_prospect om_try_convert(om_converter *converter, const om_node *node, int64_t opset,
                           unsigned flags) {
    om_prospect prospect = {0};
    const om_schema *schema = restamped(converter, node, opset);
    if (schema) {
        prospect.obstacle = lost_support(converter, node, node, schema, flags);
    } else {
        om_ctx *scratch = om_ctx_child(converter->findings->ctx);
        om_conversion c =
            conversion_of(converter, stage_copy(scratch, node, opset), node, opset, flags);
        prospect.obstacle = try_on_stage(&c);
        prospect.grade = c.grade;
        prospect.rewritten = c.node->graph->model->edited;
        om_ctx_free(scratch);
    }
    prospect.blocker = prospect.obstacle ? node : NULL;
    return prospect;
}

bool om_same_domain(om_str a, om_str b) {
    return om_str_eq(a, b) || (om_domain_is_default(a) && om_domain_is_default(b));
}

om_import *om_import_find(const om_imports *imports, om_str domain) {
    for (size_t i = imports->count; i-- > 0;)
        if (om_same_domain(imports->items[i].domain, domain))
            return &imports->items[i];
    return NULL;
}

// Those of `domain`, less the calls and the exempt ones.
static om_nodes nodes_to_restamp(const om_converter *converter, om_graph *only, om_str domain) {
    om_nodes nodes = {0};
    om_graph *body;
    for (size_t i = 0;
         (body = only ? (i ? NULL : only) : om_written_body(converter->findings->run->model, i));
         i++)
        om_graph_collect(body, &nodes);
    size_t kept = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (!node->callee && om_same_domain(node->domain, domain) &&
            !om_map_get_id(&converter->exempt, (uintptr_t)node))
            nodes.items[kept++] = node;
    }
    nodes.count = kept;
    return nodes;
}

// A node with a fault of its own would change its meaning unseen, once the user has repaired it.
static om_prospect try_unbound(const om_converter *converter, const om_node *node, int64_t opset) {
    const om_schema *schema = om_schema_find(NULL, node->domain, node->op_type, INT64_MAX);
    int64_t stamp = om_graph_opset(node->graph, node->domain);
    if (schema && om_meaning_may_change(converter, schema->op, stamp, opset))
        return (om_prospect){.blocker = node, .obstacle = "it has a fault of its own"};
    return (om_prospect){0};
}

om_prospect om_try_restamp(om_converter *converter, om_graph *body, om_str domain, int64_t opset,
                           unsigned flags) {
    om_prospect total = {0};
    om_nodes nodes = nodes_to_restamp(converter, body, domain);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        om_prospect prospect = node->schema ? om_try_convert(converter, node, opset, flags)
                                            : try_unbound(converter, node, opset);
        if (prospect.blocker)
            return prospect;
        total.rewritten += prospect.rewritten;
        if (prospect.grade > total.grade)
            total.grade = prospect.grade;
    }
    return total;
}

static void stamp(om_graph *body, om_str domain, int64_t opset) {
    om_import *import =
        om_import_find(body->function ? &body->function->imports : &body->model->imports, domain);
    if (!import || import->version == opset)
        return;
    import->version = opset;
    body->model->edited = true;
    if (body->function)
        body->function->edited = true;
}

void om_restamp(om_converter *converter, om_graph *body, om_str domain, int64_t opset,
                unsigned flags) {
    om_model *model = converter->findings->run->model;
    om_nodes nodes = nodes_to_restamp(converter, body, domain);
    for (size_t i = 0; i <= (body ? 0 : model->functions.count); i++)
        stamp(body ? body : om_written_body(model, i), domain, opset);
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->schema)
            om_convert_node(converter, nodes.items[i], opset, flags);
}
