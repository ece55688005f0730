// Opsets that the target does not take, and functions whose opset is not the model's.
#include "repair/versions/versions.h"

const char *om_rewrites_text(om_ctx *ctx, size_t count) {
    return count ? om_format(ctx, ", converting %zu node%s", count, om_plural(count)) : "";
}

const char *om_obstacle_text(om_ctx *ctx, const om_draft *draft) {
    return om_format(ctx, "%s stands in the way: %s", om_node_label(draft->original),
                     draft->builder.obstacle);
}

// Reports the finding with the move as its repair, or with what stands in its way.
static void move_for(om_versions *v, om_finding finding, om_graph *body, om_str domain,
                     om_goal goal) {
    om_move move = om_draft_move(v->converter, body, domain, goal);
    if (move.blocked.count) {
        finding.node = move.blocked.items[0]->original;
        finding.note = om_obstacle_text(v->ctx, move.blocked.items[0]);
        finding.kind = move.blocked.items[0]->builder.obstacle;
    } else {
        finding.repair = om_format(v->ctx, "move %s to %s%s", body ? "the function" : "the model",
                                   om_opset_title(v->ctx, domain, goal.opset),
                                   om_rewrites_text(v->ctx, move.rewritten));
        finding.advice = NULL;
        if (move.grade > finding.grade)
            finding.grade = move.grade;
    }
    if (om_finding_add(v->findings, finding)->fixed)
        om_commit_move(&move);
}

static bool can_move(om_versions *v, om_graph *body, om_import to, om_demand demand) {
    om_goal goal = {to.version, demand, false};
    return !om_draft_move(v->converter, body, to.domain, goal).blocked.count;
}

static void lower_opset(om_versions *v, om_import import, int64_t newest) {
    om_finding finding = {.code = OM_CODE_OPSET_TOO_NEW,
                          .rejected_by = OM_BY_ORT,
                          .message =
                              om_format(v->ctx, "the model has %s, and %s goes up to %lld",
                                        om_opset_title(v->ctx, import.domain, import.version),
                                        v->target->title, (long long)newest),
                          .advice = "use a newer runtime, or export with a lower opset"};
    // Nothing says what an opset that is not out yet will change.
    if (import.version > om_newest_opset(import.domain) && om_newest_opset(import.domain))
        finding.grade = OM_INFERRED;
    move_for(v, finding, NULL, import.domain, (om_goal){newest, OM_TYPES, true});
}

static const om_node *first_without_kernel(om_versions *v) {
    static const om_type ANY_TYPES[OM_MAX_VARS];
    om_nodes nodes = om_model_nodes(v->model);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        if (node->schema && !node->domain.len &&
            !om_target_runs(v->target, node->schema, node, ANY_TYPES))
            return node;
    }
    return NULL;
}

// ONNX Runtime loads an opset below 7 only if the operators have not changed since.
static void raise_old_opset(om_versions *v, om_import import) {
    enum { OLDEST_SUPPORTED = 7, FIRST_WITH_INTEGER_CONSTANTS = 9 };
    const om_node *node = import.version < OLDEST_SUPPORTED ? first_without_kernel(v) : NULL;
    if (!node)
        return;
    om_finding finding = {
        .code = OM_CODE_OPSET_TOO_OLD,
        .node = node,
        .rejected_by = OM_BY_ORT,
        .message = om_format(v->ctx, "the model has opset %lld, and %s cannot run so old a %s",
                             (long long)import.version, v->target->title, node->schema->name)};
    import.version = FIRST_WITH_INTEGER_CONSTANTS;
    if (!can_move(v, NULL, import, OM_TYPES))
        import.version = OLDEST_SUPPORTED;
    move_for(v, finding, NULL, import.domain, (om_goal){import.version, OM_TYPES, false});
}

// The first node of the function that the two opsets read differently.
static const om_node *first_to_differ(om_versions *v, om_graph *body, om_import own,
                                      int64_t opset) {
    om_nodes nodes = {0};
    om_graph_collect(body, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        const om_node *node = nodes.items[i];
        if (node->schema && om_same_domain(node->domain, own.domain) &&
            om_schema_find(v->target, node->domain, node->op_type, own.version) !=
                om_schema_find(v->target, node->domain, node->op_type, opset))
            return node;
    }
    return NULL;
}

// Remembers a refusal, since each of thousands of functions may ask.
static bool can_raise_model(om_versions *v, om_import to) {
    void **slot = om_map_slot(v->ctx, &v->stuck, to.domain);
    const int64_t *refused = *slot;
    if (refused && *refused <= to.version)
        return false;
    if (can_move(v, NULL, to, OM_KERNELS))
        return true;
    *slot = om_copy(v->ctx, &to.version, 1, sizeof to.version);
    return false;
}

static void align_function(om_versions *v, om_graph *body, om_import *own, om_import model) {
    int64_t newest = om_target_max_opset(v->target, own->domain);
    const om_node *node = first_to_differ(v, body, *own, model.version);
    if (!node && own->version <= newest) {
        // Harmless, and written only if the function is edited: new nodes then suit both.
        own->version = model.version;
        return;
    }
    om_finding finding = {
        .code = OM_CODE_FUNCTION_OPSET,
        .node = node,
        .graph = body,
        .rejected_by = node ? OM_BY_CHECKER : OM_BY_ORT,
        .message =
            om_format(v->ctx, "%s has %s, and the model has %lld", om_graph_title(body),
                      om_opset_title(v->ctx, own->domain, own->version), (long long)model.version),
        .note = node ? "ONNX Runtime reads a function's nodes by the model's opset" : NULL};
    const om_schema *read_as =
        node ? om_schema_find(v->target, node->domain, node->op_type, model.version) : NULL;
    if (node && (own->version > newest || !read_as || !om_form_fits(node, read_as)))
        finding.rejected_by = OM_BY_BOTH;
    if (own->version > model.version && own->version <= newest &&
        !can_move(v, body, model, OM_TYPES) && can_raise_model(v, *own))
        move_for(v, finding, NULL, own->domain, (om_goal){own->version, OM_KERNELS, false});
    else
        move_for(v, finding, body, model.domain, (om_goal){model.version, OM_TYPES, true});
}

static void align_functions(om_versions *v) {
    for (size_t i = 0; i < v->model->functions.count; i++) {
        om_function *function = v->model->functions.items[i];
        for (size_t k = 0; k < function->imports.count; k++) {
            om_import *own = &function->imports.items[k];
            const om_import *model = om_import_find(&v->model->imports, own->domain);
            if (model && model->version > 0 && model->version != own->version &&
                om_target_max_opset(v->target, own->domain))
                align_function(v, function->body, own, *model);
        }
    }
}

void om_settle_opsets(om_versions *v) {
    // Strays are converted last, once the opset is settled.
    for (size_t i = 0; i < v->strays.count; i++)
        *om_map_slot_id(v->ctx, &v->converter->exempt, (uintptr_t)v->strays.items[i]) = v;
    for (size_t i = 0; i < v->model->imports.count; i++) {
        om_import import = v->model->imports.items[i];
        int64_t newest = om_target_max_opset(v->target, import.domain);
        if (newest && import.version > newest)
            lower_opset(v, import, newest);
        else if (om_target_has(v->target, OM_LOADS_AS_ORT) && om_domain_is_default(import.domain))
            raise_old_opset(v, import);
    }
    align_functions(v);
}
