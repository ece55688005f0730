// Nodes that are written for another opset than the model's. Each is converted if it can be; else
// the model moves to an opset that has the node; else the node is written out in other operators.
#include "repair/versions/versions.h"

typedef struct settler {
    om_versions *v;
    om_str domain;
    int64_t stamp; // the model's opset, before it moves
    om_nodes strays;
    om_nodes doubtful; // valid both at the stamp and at `rival`, with different meanings
    int64_t rival;     // an opset at which the whole model is valid as it stands
    bool rereads;      // the user or the search has said that the model was written for `rival`
    bool offered;
} settler;

static const om_schema *standard_at(const om_node *node, int64_t opset) {
    const om_schema *schema = om_schema_find(NULL, node->domain, node->op_type, opset);
    return schema && !schema->deprecated ? schema : NULL;
}

// The opset nearest to `opset` in which `form` is in force, or 0.
static int64_t nearest_opset(const om_schema *form, int64_t opset) {
    const om_schema *next = om_schema_next(form);
    if (form->runtime_only || form->deprecated)
        return 0;
    if (opset < form->since)
        return form->since;
    return next && opset >= next->since ? next->since - 1 : opset;
}

static bool is_stray(const settler *s, const om_node *node) {
    return om_map_get_id(&s->v->converter->exempt, (uintptr_t)node) != NULL;
}

// By the steps between versions alone.
static om_draft *stepped(const settler *s, om_node *node, int64_t opset) {
    return om_draft_conversion(s->v->converter, node, (om_goal){opset, OM_TYPES, false});
}

static bool means_something_else(const settler *s, const om_node *node) {
    if (is_stray(s, node) || !om_meaning_may_change(s->v->converter, node->op, s->stamp, s->rival))
        return false;
    om_node earlier = *node;
    earlier.schema = standard_at(node, s->stamp < s->rival ? s->stamp : s->rival);
    const om_draft *draft = stepped(s, &earlier, s->stamp < s->rival ? s->rival : s->stamp);
    return !draft->builder.obstacle && om_draft_edits(draft);
}

// Someone may have changed the stamp alone. If so, the nodes that still fit have changed in
// meaning.
static void doubt_stamp(settler *s) {
    s->rival = s->stamp;
    for (size_t i = 0; i < s->strays.count; i++)
        s->rival = s->rival ? nearest_opset(s->strays.items[i]->schema, s->rival) : 0;
    om_nodes nodes = s->rival ? om_model_nodes(s->v->model) : (om_nodes){0};
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (!node->op || !om_same_domain(node->domain, s->domain))
            continue;
        const om_schema *schema = standard_at(node, s->rival);
        if (!schema || !om_form_fits(node, schema)) {
            s->doubtful.count = 0;
            return;
        }
        if (means_something_else(s, node))
            OM_PUSH(s->v->ctx, s->doubtful, node);
    }
}

static uint64_t place_of(const settler *s) {
    return om_place("stamp", s->doubtful.items[0], NULL);
}

// A stamp that was raised by hand is common enough to list; an exporter's slip is likelier than one
// that was lowered.
static void offer_rereading(settler *s, om_fault *fault) {
    om_run *run = s->v->run;
    if (!s->doubtful.count || s->offered || !fault->repair)
        return;
    s->offered = true;
    const om_node *node = s->doubtful.items[0];
    const char *label = om_node_label(node);
    om_fault_note(run, fault, "%s computes something else at opset %lld than at %lld", label,
                  (long long)s->rival, (long long)s->stamp);
    const char *repairs[2];
    for (int option = 0; option < 2; option++) {
        long long opset = option ? s->rival : s->stamp;
        repairs[option] = om_format(run->ctx, "%s, and keep the meaning that %s has at opset %lld",
                                    fault->repair, label, opset);
        om_offer(run, (om_alternative){
                          .choice = {place_of(s), option},
                          .fault = fault,
                          .node = node,
                          .repair = repairs[option],
                          .source = option ? om_format(run->ctx,
                                                       "a model written for opset %lld, whose "
                                                       "stamp was changed",
                                                       opset)
                                           : "a model in which these nodes alone are out of place",
                          .unlikeliness = option,
                          .listed = s->rival < s->stamp});
    }
    om_fault_repair(run, fault, fault->grade > OM_INFERRED ? fault->grade : OM_INFERRED, "%s",
                    repairs[s->rereads]);
}

// What gives the node's form away, such as ", with an attribute axes".
static const char *mark_of_form(om_ctx *ctx, const om_node *node, const om_schema *in_force) {
    for (uint32_t i = 0; i < node->attr_count; i++)
        if (!om_schema_attr(in_force, node->attrs[i].name))
            return om_format(ctx, ", with an attribute %.*s", OM_S(node->attrs[i].name));
    if (!om_inputs_fit(node, in_force))
        return om_format(ctx, ", with %u input%s", node->input_count, om_plural(node->input_count));
    return "";
}

static om_finding finding_for(const settler *s, const om_node *node) {
    om_ctx *ctx = s->v->ctx;
    const om_schema *form = node->schema, *next = om_schema_next(form);
    const om_schema *in_force = om_schema_find(s->v->target, node->domain, node->op_type, s->stamp);
    om_finding finding = {.node = node, .rejected_by = OM_BY_BOTH, .kind = form->name};
    const char *problem;
    if (form->since > s->stamp && !standard_at(node, s->stamp)) {
        finding.code = OM_CODE_OPERATOR_TOO_NEW;
        problem = om_format(ctx, "uses %s, which came with opset %d", form->name, form->since);
        if (in_force && in_force->runtime_only)
            finding.rejected_by = OM_BY_CHECKER;
    } else if (!in_force || in_force->deprecated) {
        finding.code = OM_CODE_REMOVED_OPERATOR;
        problem = om_format(ctx, "uses %s, which was withdrawn", form->name);
        if (form->runtime_only || form->op == OM_OP_GroupNormalization)
            finding.rejected_by = form->runtime_only ? OM_BY_ORT : OM_BY_CHECKER;
    } else {
        bool is_older = next && next->since <= s->stamp;
        finding.code = is_older ? OM_CODE_OLDER_FORM : OM_CODE_NEWER_FORM;
        problem = om_format(
            ctx, "is written as %s %s opset %d%s", form->name, is_older ? "was up to" : "is from",
            is_older ? next->since - 1 : form->since, mark_of_form(ctx, node, in_force));
        // The checker does not read a mode, nor ONNX Runtime a Constant's schema.
        if (form->op == OM_OP_GridSample || form->op == OM_OP_Constant)
            finding.rejected_by = form->op == OM_OP_Constant ? OM_BY_CHECKER : OM_BY_ORT;
    }
    finding.message = om_format(ctx, "%s %s; the model has %s", om_node_label(node), problem,
                                om_opset_title(ctx, s->domain, s->stamp));
    return finding;
}

// The opset that the strays which cannot be converted ask for, or the stamp.
static int64_t wanted_opset(const settler *s, const om_node **asker) {
    int64_t newest = om_target_max_opset(s->v->target, s->domain), wanted = s->stamp;
    for (size_t i = 0; i < s->strays.count; i++) {
        om_node *node = s->strays.items[i];
        int64_t opset = nearest_opset(node->schema, s->stamp);
        // The default domain is never lowered for one node: every other would pay for it.
        bool is_further = opset > s->stamp ? opset > wanted && opset <= newest
                                           : opset && opset < wanted && s->domain.len;
        if (is_further && stepped(s, node, s->stamp)->builder.obstacle) {
            wanted = opset;
            *asker = node;
        }
    }
    return wanted;
}

static void convert_stray(settler *s, om_node *node, const char *why_not_moved) {
    om_versions *v = s->v;
    int64_t opset = om_graph_opset(node->graph, node->domain);
    om_draft *draft = om_draft_conversion(v->converter, node, (om_goal){opset, OM_TYPES, true});
    om_finding finding = finding_for(s, node);
    bool is_form = finding.code == OM_CODE_OLDER_FORM || finding.code == OM_CODE_NEWER_FORM;
    if (draft->builder.obstacle) {
        finding.note = om_format(v->ctx, "it cannot be converted: %s%s", draft->builder.obstacle,
                                 node->schema->since > opset ? why_not_moved : "");
    } else {
        finding.repair = om_format(
            v->ctx, is_form ? "convert it to the form of %s" : "write it with the operators of %s",
            om_opset_title(v->ctx, s->domain, opset));
        finding.grade = draft->builder.grade;
        finding.kind = is_form ? NULL : finding.kind;
    }
    om_fault *fault = om_finding_add(v->findings, finding);
    offer_rereading(s, fault);
    if (fault->fixed)
        om_commit(draft);
    else
        om_unbind(node);
}

// Reports the strays that `opset` suits, and takes them off the list.
static void move_model(settler *s, const om_node *asker, const om_move *move) {
    om_versions *v = s->v;
    int64_t opset = move->to.version;
    om_finding cause = finding_for(s, asker);
    cause.repair =
        om_format(v->ctx, "move the model to %s%s", om_opset_title(v->ctx, s->domain, opset),
                  om_rewrites_text(v->ctx, move->rewritten));
    cause.grade = move->grade;
    cause.kind = NULL;
    om_fault *fault = om_finding_add(v->findings, cause);
    offer_rereading(s, fault);
    if (fault->fixed)
        om_commit_move(move);
    size_t left = 0;
    for (size_t i = 0; i < s->strays.count; i++) {
        om_node *node = s->strays.items[i];
        int64_t own = nearest_opset(node->schema, s->stamp);
        bool is_served = opset > s->stamp ? own > s->stamp && own <= opset : own == opset;
        om_draft *draft = is_served ? stepped(s, node, opset) : NULL;
        if (!draft || draft->builder.obstacle) {
            s->strays.items[left++] = node;
            continue;
        }
        if (node != asker) {
            cause.message = finding_for(s, node).message;
            om_finding_add(v->findings, cause);
        }
        if (fault->fixed)
            om_commit(draft);
        else
            om_unbind(node);
    }
    s->strays.count = left;
}

static void settle(settler *s) {
    om_versions *v = s->v;
    doubt_stamp(s);
    s->rereads = s->doubtful.count && om_chosen(v->run, place_of(s));
    for (size_t i = 0; s->rereads && i < s->doubtful.count; i++)
        s->doubtful.items[i]->schema = standard_at(s->doubtful.items[i], s->rival);

    const om_node *asker = NULL;
    const char *why_not_moved =
        om_format(v->ctx, "; %s has no opset that takes it", v->target->title);
    int64_t wanted = wanted_opset(s, &asker);
    if (asker) {
        om_move move =
            om_draft_move(v->converter, NULL, s->domain, (om_goal){wanted, OM_KERNELS, false});
        if (move.blocked.count)
            why_not_moved =
                om_format(v->ctx, "; and of a move to opset %lld, %s", (long long)wanted,
                          om_obstacle_text(v->ctx, move.blocked.items[0]));
        else
            move_model(s, asker, &move);
    }
    for (size_t i = 0; i < s->strays.count; i++)
        convert_stray(s, s->strays.items[i], why_not_moved);
    for (size_t i = 0; s->rereads && i < s->doubtful.count; i++) {
        om_node *node = s->doubtful.items[i];
        om_draft *draft = stepped(s, node, om_graph_opset(node->graph, node->domain));
        if (draft->builder.obstacle)
            om_unbind(node);
        else
            om_commit(draft);
    }
}

// Its old form differs from the new one only in the length of its scale and bias.
static void find_old_group_norms(om_versions *v) {
    om_facts *facts = &v->converter->facts;
    for (size_t i = 0; i < v->group_norms.count; i++) {
        om_node *node = v->group_norms.items[i];
        int64_t groups = om_attr_int(node, "num_groups", 0);
        bool is_settled = node->outputs[0]->producer == node &&
                          !om_map_get_id(&v->converter->exempt, (uintptr_t)node);
        if (is_settled && om_fact_dim(facts, node->inputs[1], 0) == groups &&
            om_fact_dim(facts, node->inputs[0], 1) > groups) {
            node->schema = om_schema_first(OM_OP_GroupNormalization);
            OM_PUSH(v->ctx, v->strays, node);
        }
    }
}

// A repair of the opset may have brought it to where the node is.
static bool is_still_astray(const om_node *node) {
    return node->schema &&
           (node->schema != standard_at(node, om_graph_opset(node->graph, node->domain)) ||
            !om_form_fits(node, node->schema));
}

void om_settle_strays(om_versions *v) {
    find_old_group_norms(v);
    om_nodes *left = &v->strays;
    while (left->count) {
        const om_node *first = left->items[0];
        settler s = {
            .v = v, .domain = first->domain, .stamp = om_graph_opset(first->graph, first->domain)};
        size_t others = 0;
        for (size_t i = 0; i < left->count; i++) {
            om_node *node = left->items[i];
            if (!om_same_domain(node->domain, s.domain))
                left->items[others++] = node;
            else if (is_still_astray(node))
                OM_PUSH(v->ctx, s.strays, node);
        }
        left->count = others;
        settle(&s);
    }
    v->converter->exempt = (om_map){0};
}
