// The lists that say which version of each domain the model and its functions use.
#include "base/limits.h"
#include "repair/versions/versions.h"

const char *om_domain_title(om_ctx *ctx, om_str domain) {
    return om_domain_is_default(domain) ? "the default domain"
                                        : om_format(ctx, "domain %.*s", OM_S(domain));
}

const char *om_opset_title(om_ctx *ctx, om_str domain, int64_t opset) {
    if (om_domain_is_default(domain))
        return om_format(ctx, "opset %lld", (long long)opset);
    return om_format(ctx, "opset %lld of %.*s", (long long)opset, OM_S(domain));
}

static om_imports *imports_of(om_graph *body) {
    return body->function ? &body->function->imports : &body->model->imports;
}

static const char *owner_title(const om_graph *body) {
    return body->function ? om_graph_title(body) : "the model";
}

static void touch_imports(om_graph *body) {
    body->model->edited = true;
    if (body->function)
        body->function->edited = true;
}

static bool is_too_new(const om_versions *v, om_import import) {
    int64_t newest = om_target_max_opset(v->target, import.domain);
    return newest && import.version > newest;
}

static om_nodes nodes_of_domain(om_graph *body, om_str domain) {
    om_nodes nodes = {0};
    om_graph_collect(body, &nodes);
    size_t kept = 0;
    for (size_t i = 0; i < nodes.count; i++)
        if (!nodes.items[i]->callee && om_same_domain(nodes.items[i]->domain, domain))
            nodes.items[kept++] = nodes.items[i];
    nodes.count = kept;
    return nodes;
}

static size_t count_misfits(const om_nodes *nodes, int64_t opset) {
    size_t count = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const om_node *node = nodes->items[i];
        const om_schema *schema = om_schema_find(NULL, node->domain, node->op_type, opset);
        count += !schema || schema->deprecated || !om_form_fits(node, schema);
    }
    return count;
}

static bool meaning_may_change(const om_versions *v, const om_nodes *nodes, int64_t one,
                               int64_t other) {
    for (size_t i = 0; i < nodes->count; i++) {
        const om_node *node = nodes->items[i];
        const om_schema *schema = om_schema_find(NULL, node->domain, node->op_type, INT64_MAX);
        if (schema && om_meaning_may_change(v->converter, schema->op, one, other))
            return true;
    }
    return false;
}

// Readers take the last entry for a domain, but the checker does not take ai.onnx for "", and the
// runtime looks at every entry's number. Returns whether `earlier` can go.
static bool merge_imports(om_versions *v, om_graph *body, om_import earlier, om_import *last) {
    if (earlier.version == last->version)
        return true;
    om_nodes nodes = {0};
    if (om_newest_opset(earlier.domain))
        nodes = nodes_of_domain(body, earlier.domain);
    size_t misfits = count_misfits(&nodes, earlier.version);
    bool prefers_earlier = misfits < count_misfits(&nodes, last->version);
    bool checker_takes_earlier = last->domain.len > earlier.domain.len;
    unsigned by = prefers_earlier ? OM_BY_ORT : 0;
    if (checker_takes_earlier ? misfits > 0 : prefers_earlier)
        by |= OM_BY_CHECKER;
    if (is_too_new(v, earlier) && !is_too_new(v, *last) && !om_str_is(earlier.domain, "ai.onnx"))
        by |= OM_BY_ORT;
    if (!by)
        return true;
    int64_t version = prefers_earlier ? earlier.version : last->version;
    om_finding finding = {.code = OM_CODE_DUPLICATE_IMPORT,
                          .rejected_by = by,
                          .message =
                              om_format(v->ctx, "%s imports %s twice, at versions %lld and %lld",
                                        owner_title(body), om_domain_title(v->ctx, earlier.domain),
                                        (long long)earlier.version, (long long)last->version),
                          .repair = om_format(v->ctx, "keep version %lld", (long long)version),
                          .grade = prefers_earlier ? OM_INFERRED : OM_EXACT};
    if (!om_finding_add(v->findings, finding)->fixed)
        return false;
    last->version = version;
    touch_imports(body);
    return true;
}

// What harms nobody changes in the overlay alone, and is written only if something else is.
static void merge_duplicates(om_versions *v, om_graph *body) {
    om_imports *imports = imports_of(body);
    size_t kept = 0;
    for (size_t i = 0; i < imports->count; i++) {
        om_import import = imports->items[i], *last = om_import_find(imports, import.domain);
        if (last != &imports->items[i] && merge_imports(v, body, import, last)) {
            if (!import.domain.len)
                last->domain = import.domain;
            continue;
        }
        imports->items[kept++] = import;
    }
    imports->count = kept;
}

void om_tidy_imports(om_versions *v) {
    om_graph *body;
    for (size_t i = 0; (body = om_written_body(v->model, i)); i++)
        merge_duplicates(v, body);
}

static void respell_import(om_versions *v, om_domain_use use, om_import *import) {
    om_finding finding = {.code = OM_CODE_DOMAIN_SPELLING,
                          .graph = use.body,
                          .rejected_by = OM_BY_CHECKER,
                          .message = om_format(v->ctx, "%s imports the default domain as ai.onnx",
                                               owner_title(use.body)),
                          .repair = "write the default domain as the empty string"};
    if (om_finding_add(v->findings, finding)->fixed) {
        import->domain = om_str_of("");
        touch_imports(use.body);
    }
}

// The newest opset of the default domain while an IR version was the newest.
static int64_t opset_of_its_time(int64_t ir_version) {
    static const int64_t NEWEST[] = {0, 1, 1, 8, 9, 10, 11, 14, 18, 20, 22, 23, 24, 27};
    return ir_version > 0 && ir_version < (int64_t)OM_COUNT(NEWEST) ? NEWEST[ir_version] : 18;
}

// The version in whose form most nodes are written; among equals, the nearest to the model's time.
static int64_t likeliest_version(om_versions *v, om_domain_use use, om_grade *grade) {
    om_str domain = use.node->domain;
    int64_t newest = om_target_max_opset(v->target, domain);
    if (!newest || !om_newest_opset(domain))
        return 1;
    om_nodes nodes = nodes_of_domain(use.body, domain);
    int64_t usual = om_domain_is_default(domain) ? opset_of_its_time(v->model->ir_version) : 1;
    int64_t best = 1, lowest = 1, highest = 1;
    size_t fewest = SIZE_MAX;
    for (int64_t opset = 1; opset <= newest; opset++) {
        size_t misfits = count_misfits(&nodes, opset);
        if (misfits > fewest)
            continue;
        if (misfits < fewest)
            lowest = opset;
        if (misfits < fewest || opset <= usual)
            best = opset;
        highest = opset;
        fewest = misfits;
    }
    bool is_implied = v->model->ir_version == 1 || v->model->ir_version == 2;
    if (om_domain_is_default(domain))
        *grade =
            !is_implied && meaning_may_change(v, &nodes, lowest, highest) ? OM_GUESS : OM_INFERRED;
    return best;
}

static om_str plain_domain(om_str domain) {
    return om_domain_is_default(domain) ? om_str_of("") : domain;
}

static void remember_version(const om_versions *v, om_map *versions, om_import import) {
    void **slot = om_map_slot(v->ctx, versions, plain_domain(import.domain));
    if (!*slot && import.version > 0)
        *slot = om_copy(v->ctx, &import.version, 1, sizeof import.version);
}

// By domain: the first version that the model or any function imports.
static om_map index_versions(const om_versions *v) {
    om_map versions = {0};
    om_graph *body;
    for (size_t i = 0; (body = om_written_body(v->model, i)); i++) {
        const om_imports *imports = imports_of(body);
        for (size_t k = imports->count; k-- > 0;)
            remember_version(v, &versions, imports->items[k]);
    }
    return versions;
}

static void set_import(om_graph *body, om_str domain, int64_t version) {
    om_import *import = om_import_find(imports_of(body), domain);
    if (import)
        import->version = version;
    else
        OM_PUSH(body->model->ctx, *imports_of(body), ((om_import){domain, version}));
}

// Imports are searched one by one, so we write no more of them than we read.
static bool has_room(om_versions *v, om_domain_use use, om_graph *body) {
    if (imports_of(body)->count < OM_MAX_IMPORTS ||
        om_import_find(imports_of(body), use.node->domain))
        return true;
    om_finding finding = {
        .code = OM_CODE_MISSING_IMPORT,
        .node = use.node,
        .rejected_by = OM_BY_BOTH,
        .message = om_format(v->ctx, "%s is in %s, of which %s imports no version",
                             om_node_label(use.node), om_domain_title(v->ctx, use.node->domain),
                             owner_title(body)),
        .kind = "no room",
        .note = om_format(v->ctx, "there are %d imports already, which is onnxmend's limit",
                          OM_MAX_IMPORTS)};
    om_finding_add(v->findings, finding);
    return false;
}

static void add_import(om_versions *v, om_domain_use use, om_map *versions) {
    om_str domain = plain_domain(use.node->domain);
    om_grade grade = OM_EXACT;
    const int64_t *elsewhere = om_map_get(versions, domain);
    int64_t version = elsewhere ? *elsewhere : likeliest_version(v, use, &grade);
    // To a model that imports anything, the runtime adds the domains that it knows.
    bool runtime_adds = !use.body->function && v->model->imports.count &&
                        !om_import_find(&v->model->imports, domain) &&
                        om_target_max_opset(v->target, domain);
    om_finding finding = {
        .code = OM_CODE_MISSING_IMPORT,
        .node = use.node,
        .rejected_by = runtime_adds ? OM_BY_CHECKER : OM_BY_BOTH,
        .message = om_format(v->ctx, "%s is in %s, of which %s imports no version",
                             om_node_label(use.node), om_domain_title(v->ctx, domain),
                             owner_title(use.body)),
        .repair = om_format(v->ctx, "import %s", om_opset_title(v->ctx, domain, version)),
        .grade = grade};
    if (om_finding_add(v->findings, finding)->fixed) {
        set_import(use.body, domain, version);
        remember_version(v, versions, (om_import){domain, version});
        touch_imports(use.body);
    }
}

// The runtime puts a function's nodes in place of the call, and reads them by the model's imports,
// or by its own newest version of a domain that the model lacks.
static void import_for_function(om_versions *v, om_domain_use use, om_import own) {
    int64_t assumed = om_target_max_opset(v->target, own.domain);
    om_nodes nodes = assumed ? nodes_of_domain(use.body, own.domain) : (om_nodes){0};
    bool is_harmless = assumed && !om_import_find(&v->model->imports, own.domain);
    for (size_t i = 0; i < nodes.count && is_harmless; i++)
        is_harmless = om_schema_find(v->target, own.domain, nodes.items[i]->op_type, assumed) ==
                      om_schema_find(v->target, own.domain, nodes.items[i]->op_type, own.version);
    om_finding finding = {
        .code = OM_CODE_MISSING_IMPORT,
        .node = use.node,
        .rejected_by = OM_BY_ORT,
        .runtime_quirk = true,
        .message = om_format(v->ctx, "%s uses %s, which the model itself does not import",
                             om_graph_title(use.body), om_domain_title(v->ctx, own.domain)),
        .repair = om_format(v->ctx, "import %s", om_opset_title(v->ctx, own.domain, own.version))};
    if (!is_harmless && om_finding_add(v->findings, finding)->fixed)
        v->model->edited = true;
    set_import(v->model->graph, own.domain, own.version);
}

// ONNX Runtime takes a 0 from the model, but not from a function.
static int64_t least_version(const om_graph *body) {
    return body->function != NULL;
}

static void drop_unused_imports(om_versions *v, om_graph *body, const om_map *used) {
    om_imports *imports = imports_of(body);
    size_t kept = 0;
    for (size_t i = 0; i < imports->count; i++) {
        om_import import = imports->items[i];
        if ((is_too_new(v, import) || import.version < least_version(body)) &&
            !om_domain_is_default(import.domain) &&
            (!om_map_get(used, import.domain) || import.version < least_version(body))) {
            om_finding finding = {
                .code = OM_CODE_UNUSED_IMPORT,
                .graph = body,
                .rejected_by = OM_BY_ORT,
                .message = om_format(
                    v->ctx, "%s imports %s, which no node uses and %s does not have",
                    owner_title(body), om_opset_title(v->ctx, import.domain, import.version),
                    v->target->title),
                .repair = "remove the import"};
            if (om_finding_add(v->findings, finding)->fixed) {
                touch_imports(body);
                continue;
            }
        }
        imports->items[kept++] = import;
    }
    imports->count = kept;
}

static void require_some_import(om_versions *v) {
    enum { WIDELY_SUPPORTED = 13 };
    if (v->model->imports.count || v->domain_uses.count)
        return;
    om_finding finding = {.code = OM_CODE_MISSING_IMPORT,
                          .rejected_by = OM_BY_BOTH,
                          .message = "the model imports no opset",
                          .repair = "import one; no node depends on which"};
    if (om_finding_add(v->findings, finding)->fixed) {
        set_import(v->model->graph, om_str_of(""), WIDELY_SUPPORTED);
        v->model->edited = true;
    }
}

static bool has_version(om_graph *body, om_str domain) {
    const om_import *import = om_import_find(imports_of(body), domain);
    return import && import->version >= (om_newest_opset(domain) ? 1 : least_version(body));
}

void om_complete_imports(om_versions *v) {
    om_map used = {0}, versions = index_versions(v);
    for (size_t i = 0; i < v->domain_uses.count; i++) {
        om_domain_use use = v->domain_uses.items[i];
        om_str domain = use.node->domain;
        *om_map_slot(v->ctx, &used, domain) = use.node;
        om_import *own = om_import_find(imports_of(use.body), domain);
        if (own && om_str_is(own->domain, "ai.onnx"))
            respell_import(v, use, own);
        if (!has_version(use.body, domain) && has_room(v, use, use.body))
            add_import(v, use, &versions);
        if (use.body->function && has_version(use.body, domain) &&
            !has_version(v->model->graph, domain) && has_room(v, use, v->model->graph))
            import_for_function(v, use, *om_import_find(imports_of(use.body), domain));
    }
    for (size_t i = 0; i < v->unimported.count; i++) {
        om_node *node = v->unimported.items[i];
        int64_t opset = om_graph_opset(node->graph, node->domain);
        if (opset > 0 || node->callee)
            om_bind_node(v, node, opset);
    }
    om_graph *body;
    for (size_t i = 0; (body = om_written_body(v->model, i)); i++)
        drop_unused_imports(v, body, &used);
    require_some_import(v);
}
