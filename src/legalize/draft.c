// Staging a node, and putting what became of it into the model.
#include "legalize/draft.h"

om_draft *om_draft_new(om_legalizer *legalizer, om_node *node, const om_draft *parent) {
    om_ctx *ctx = legalizer->findings->ctx;
    om_draft *draft = OM_NEW(ctx, om_draft);
    *draft = (om_draft){.builder = {.legalizer = legalizer,
                                    .facts = &legalizer->facts,
                                    .ctx = ctx,
                                    .home = parent ? parent->builder.home : node->graph},
                        .original = node,
                        .parent = parent};
    return draft;
}

static om_graph *new_stage(om_ctx *ctx, const om_graph *graph, om_import import) {
    om_model *model = OM_NEW(ctx, om_model);
    // Past the real ids, so that nothing takes a new value for a real one.
    *model = (om_model){
        .ctx = ctx, .graph = OM_NEW(ctx, om_graph), .value_count = graph->model->value_count};
    model->graph->model = model;
    om_import standard = {om_str_of(""), om_graph_opset(graph, om_str_of(""))};
    if (standard.version)
        OM_PUSH(ctx, model->imports, standard);
    OM_PUSH(ctx, model->imports, import);
    if (graph->function) {
        model->graph->function = om_copy(ctx, graph->function, 1, sizeof *graph->function);
        model->graph->function->imports = (om_imports){0};
    }
    return model->graph;
}

void om_draft_stage(om_draft *draft, int64_t opset) {
    om_builder *b = &draft->builder;
    const om_node *node = draft->original;
    draft->stage = new_stage(b->ctx, node->graph, (om_import){node->domain, opset});
    om_node *copy = b->node = om_copy(b->ctx, node, 1, sizeof *node);
    om_node_link(copy, draft->stage, NULL);
    copy->edited = false;
    copy->inputs = om_copy(b->ctx, node->inputs, node->input_count, sizeof *node->inputs);
    copy->attrs = om_copy(b->ctx, node->attrs, node->attr_count, sizeof *node->attrs);
    copy->outputs = OM_ARRAY(b->ctx, om_value *, node->output_count);
    for (uint32_t i = 0; i < node->output_count; i++) {
        const om_value *real = node->outputs[i];
        if (!real)
            continue;
        // With the real id, it counts as used wherever the real one is.
        copy->outputs[i] = OM_NEW(b->ctx, om_value);
        *copy->outputs[i] = (om_value){.name = real->name,
                                       .graph = draft->stage,
                                       .producer = copy,
                                       .type = real->type,
                                       .id = real->id};
    }
    b->results = om_copy(b->ctx, copy->outputs, node->output_count, sizeof *b->results);
    b->site = om_before(copy);
    b->opset = opset;
}

typedef struct visit {
    om_node *node;
    uint32_t next_input;
} visit;

// Takes `root` and all that it needs off the stage, and lists each after its inputs.
static void take_needed(om_draft *draft, om_node *root, om_nodes *order) {
    om_ctx *ctx = draft->builder.ctx;
    OM_VEC(visit) stack = {0};
    for (om_node *node = root; node || stack.count;) {
        if (node && node->graph == draft->stage) {
            node->graph = NULL;
            OM_PUSH(ctx, stack, ((visit){node, 0}));
        }
        node = NULL;
        visit *top = stack.count ? &stack.items[stack.count - 1] : NULL;
        if (top && top->next_input < top->node->input_count) {
            const om_value *input = top->node->inputs[top->next_input++];
            node = input ? input->producer : NULL;
        } else if (top) {
            OM_PUSH(ctx, *order, top->node);
            stack.count--;
        }
    }
}

void om_draft_prune(om_draft *draft) {
    om_builder *b = &draft->builder;
    om_nodes order = {0};
    if (draft->stage->first == draft->stage->last)
        return;
    for (uint32_t i = 0; i < draft->original->output_count; i++)
        take_needed(draft, b->results[i] ? b->results[i]->producer : NULL, &order);
    draft->stage->first = draft->stage->last = NULL;
    for (size_t i = 0; i < order.count; i++)
        om_node_link(order.items[i], draft->stage, NULL);
}

bool om_draft_edits(const om_draft *draft) {
    return draft->stage && (draft->stage->edited || draft->builder.node->edited);
}

const char *om_draft_text(const om_draft *draft) {
    om_ctx *ctx = draft->builder.ctx;
    if (!draft->rule && !draft->to)
        return draft->weakest ? om_draft_text(draft->weakest) : "convert it";
    if (draft->rule && draft->rule->as)
        return draft->weakest && draft->weakest->to
                   ? om_format(ctx, "write it as %s, with %.*s in %s", draft->rule->as,
                               OM_S(draft->weakest->builder.node->op_type),
                               om_type_name(ctx, draft->weakest->to))
                   : om_format(ctx, "write it as %s", draft->rule->as);
    if (draft->rule)
        return om_format(ctx, "leave it out: it changes no %s",
                         om_type_name(ctx, draft->builder.node->inputs[0]->type));
    const char *holds = draft->builder.grade == OM_EXACT ? "holds"
                        : om_elem_holds(draft->to, draft->from)
                            ? "rounds large results although it holds"
                            : "does not hold";
    return om_format(ctx, "run it in %s, which %s every %s, and cast back",
                     om_type_name(ctx, draft->to), holds, om_type_name(ctx, draft->from));
}

typedef struct commit {
    om_draft *draft;
    om_site site;
    om_map real; // by staged value
} commit;

static void **real_slot(commit *c, const om_value *staged) {
    return om_map_slot_id(c->draft->builder.ctx, &c->real, (uintptr_t)staged);
}

// One Cast for each of the model's values and type, right after the definition: every user can see
// it there.
static bool share_cast(commit *c, const om_node *cast) {
    om_legalizer *legalizer = c->draft->builder.legalizer;
    if (c->draft->parent || !legalizer->facts.has_instances || cast->op != OM_OP_Cast ||
        cast == c->draft->builder.node || cast->attr_count != 1 ||
        cast->inputs[0]->graph == c->draft->stage || *real_slot(c, cast->outputs[0]))
        return false;
    om_value *input = cast->inputs[0];
    om_elem elem = om_type_elem(cast->outputs[0]->type);
    void **shared =
        om_map_slot_id(c->draft->builder.ctx, &legalizer->casts, (uint64_t)input->id << 8 | elem);
    om_site site = {input->graph, input->producer ? input->producer->next : input->graph->first,
                    c->site.origin};
    if (!*shared)
        *shared = om_emit_cast(site, input, elem);
    *real_slot(c, cast->outputs[0]) = *shared;
    return true;
}

// A node that we add lends its name to its first result.
static om_value *real_output(commit *c, const om_node *node, size_t index, const om_value *output) {
    void **slot = real_slot(c, output);
    om_value *real = *slot;
    if (!real) {
        om_str name = node != c->draft->original && index == 0
                          ? node->name
                          : om_fresh_name(node->graph->model, node->op_type);
        real = *slot = om_value_new(node->graph, name, OM_VALUE_RESULT);
        real->type = output->type;
        real->shape = output->shape;
    } else if (om_type_wrapper(real->type) == OM_WRAP_SEQUENCE && c->draft->to) {
        om_widen_sequence(c->draft->builder.legalizer, real, output->type);
    } else if (output->type) {
        real->type = output->type;
    }
    return real;
}

// The staged copy becomes the original again, so that whatever points to that stays right.
static void commit_node(commit *c, om_node *staged) {
    bool is_copy = staged == c->draft->builder.node;
    om_node *node = is_copy ? c->draft->original : om_node_new(c->site.graph);
    for (uint32_t i = 0; i < staged->input_count; i++)
        if (staged->inputs[i] && staged->inputs[i]->graph == c->draft->stage)
            staged->inputs[i] = *real_slot(c, staged->inputs[i]);
    staged->id = node->id;
    staged->origin = is_copy ? node->origin : c->site.origin;
    *node = *staged;
    om_node_link(node, c->site.graph, c->site.before);
    om_touch_graph(node->graph);
    om_touch_node(node);
    if (!node->domain.len)
        om_require_default_opset(node->graph);
    if (!is_copy)
        node->name = om_fresh_name(node->graph->model, node->op_type);
    node->outputs = OM_ARRAY(c->draft->builder.ctx, om_value *, staged->output_count);
    for (uint32_t i = 0; i < staged->output_count; i++)
        if (staged->outputs[i])
            om_node_set_output(node, i, real_output(c, node, i, staged->outputs[i]));
}

void om_commit(om_draft *draft) {
    om_builder *b = &draft->builder;
    om_node *node = draft->original;
    if (!om_draft_edits(draft)) {
        node->schema = draft->stage ? b->node->schema : draft->schema;
        node->op = node->schema->op;
        return;
    }
    commit c = {draft, om_after(node), {0}};
    for (uint32_t i = 0; i < node->output_count; i++)
        if (b->results[i])
            *real_slot(&c, b->results[i]) = node->outputs[i];
    for (uint32_t i = 0; !draft->parent && i < node->input_count; i++)
        if (node->inputs[i])
            OM_PUSH(b->ctx, b->legalizer->maybe_unused, node->inputs[i]);
    om_node_remove(node);
    OM_EACH_NODE (staged, draft->stage)
        if (!share_cast(&c, staged))
            commit_node(&c, staged);
}
