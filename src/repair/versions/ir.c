// The IR version, which says what the file format itself may hold.
#include "io/model.h"
#include "ops/target.h"
#include "repair/versions/versions.h"
#include "wire/onnx.h"
#include "wire/read.h"

enum {
    IR_IMPORTS = 3,
    IR_PLAIN_INITIALIZERS = 4,
    IR_SPARSE = 6,
    IR_FUNCTIONS = 8,
    IR_ATTRIBUTE_DEFAULTS = 9,
    IR_OVERLOADS = 10,
};

// The newest feature that a model uses.
typedef struct survey {
    om_ctx *ctx;
    int64_t version;
    const char *feature;
    const om_graph *initialized; // a subgraph that has initializers
    bool reads_fields, has_unknown_fields;
    bool skips_nodes, only_types;
} survey;

static void need(survey *s, int64_t version, const char *feature) {
    if (version > s->version) {
        s->version = version;
        s->feature = feature;
    }
}

static void need_elem(survey *s, int64_t elem) {
    static const struct {
        om_elem first;
        int64_t version;
    } ARRIVALS[] = {{OM_BFLOAT16, 4},    {OM_FLOAT8E4M3FN, 9}, {OM_UINT4, 10},
                    {OM_FLOAT4E2M1, 11}, {OM_FLOAT8E8M0, 12},  {OM_UINT2, 13},
                    {OM_FLOAT6E2M3, 14}};
    for (size_t i = 0; elem < OM_ELEM_COUNT && i < OM_COUNT(ARRIVALS); i++)
        if (elem >= ARRIVALS[i].first)
            need(s, ARRIVALS[i].version, om_elem_about((om_elem)elem)->name);
}

static void survey_decls(survey *s, const om_decls *decls) {
    for (size_t i = 0; i < decls->count; i++) {
        om_type type = decls->items[i]->type;
        need_elem(s, om_type_elem(type));
        unsigned wrapper = s->only_types ? OM_WRAP_NONE : om_type_wrapper(type);
        if (wrapper == OM_WRAP_OPTIONAL || wrapper == OM_WRAP_SPARSE)
            need(s, IR_FUNCTIONS, "optional or sparse types");
    }
}

static void survey_tensor(survey *s, const om_tensor *tensor) {
    need_elem(s, tensor->elem);
    if (tensor->sparse && !s->only_types)
        need(s, IR_SPARSE, "sparse tensors");
}

// Each message's fields are numbered without gaps up to `last`, or nearly so.
static void survey_fields(survey *s, om_str message, uint32_t last) {
    om_reader reader = om_reader_of(message);
    for (om_field field; s->reads_fields && om_wire_next(&reader, &field);)
        s->has_unknown_fields |= field.tag >> 3 > last;
}

static bool names_an_element_type(const om_node *node, const om_attr *attr) {
    return node->schema && attr->kind == OM_ATTR_INT &&
           (om_str_is(attr->name, "to") || om_str_ends(attr->name, "dtype") ||
            om_str_is(attr->name, "output_datatype"));
}

static void survey_graph(survey *s, const om_graph *graph) {
    survey_decls(s, &graph->inputs);
    survey_decls(s, &graph->outputs);
    survey_decls(s, &graph->value_infos);
    if (graph->owner && graph->initializers.count)
        s->initialized = graph;
    if (graph->owner || !graph->function)
        survey_fields(s, graph->source, OM_PB_GRAPH_METADATA);
    for (size_t i = 0; i < graph->initializers.count; i++) {
        survey_tensor(s, graph->initializers.items[i]->initializer);
        survey_fields(s, graph->initializers.items[i]->initializer->source, OM_PB_TENSOR_METADATA);
    }
    for (const om_node *node = graph->first; node && !s->skips_nodes; node = node->next) {
        survey_fields(s, node->source, OM_PB_NODE_CONFIGURATION);
        for (uint32_t k = 0; k < node->attr_count; k++) {
            const om_attr *attr = &node->attrs[k];
            bool is_tensor = attr->kind == OM_ATTR_TENSOR || attr->kind == OM_ATTR_SPARSE_TENSOR;
            if (is_tensor && attr->t)
                survey_tensor(s, attr->t);
            else if (names_an_element_type(node, attr))
                need_elem(s, attr->i);
        }
        const om_graph *subgraph;
        for (size_t i = 0; (subgraph = om_node_graph(node, i)); i++)
            survey_graph(s, subgraph);
    }
}

static survey survey_model(om_model *model, bool reads_fields) {
    survey s = {.ctx = model->ctx, .version = IR_IMPORTS, .reads_fields = reads_fields};
    survey_fields(&s, model->source, OM_PB_MODEL_CONFIGURATION);
    survey_graph(&s, model->graph);
    om_map names = {0};
    for (size_t i = 0; i < model->functions.count; i++) {
        om_function *function = model->functions.items[i];
        need(&s, IR_FUNCTIONS, "functions");
        if (function->attr_defaults.count)
            need(&s, IR_ATTRIBUTE_DEFAULTS, "defaults for a function's attributes");
        // An older reader does not see an overload, which matters only if the name alone repeats.
        uint64_t name = om_hash_mix(om_hash(function->name), om_hash(function->domain));
        void **slot = om_map_slot_id(s.ctx, &names, name);
        if (*slot)
            need(&s, IR_OVERLOADS, "overloaded functions");
        *slot = function;
        survey_graph(&s, function->body);
    }
    return s;
}

static const om_value *plain_initializer(const om_versions *v) {
    for (size_t i = 0; i < v->initialized.count; i++) {
        const om_values *values = &v->initialized.items[i]->initializers;
        for (size_t k = 0; k < values->count; k++)
            if (values->items[k]->kind == OM_VALUE_INITIALIZER &&
                !values->items[k]->initializer->sparse)
                return values->items[k];
    }
    return NULL;
}

int64_t om_ir_of_opset(int64_t opset) {
    static const int64_t FIRST_OPSETS[] = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
    int64_t version = IR_IMPORTS;
    for (size_t i = 0; i < OM_COUNT(FIRST_OPSETS); i++)
        version += opset >= FIRST_OPSETS[i];
    return version;
}

static void set_version(om_versions *v, om_finding finding, int64_t version) {
    finding.repair = om_format(v->ctx, "set the IR version to %lld", (long long)version);
    if (om_finding_add(v->findings, finding)->fixed) {
        v->model->ir_version = version;
        v->model->edited = true;
    }
}

static void supply_version(om_versions *v) {
    survey s = survey_model(v->model, false);
    int64_t stated = v->model->ir_version, newest = om_target_max_ir(v->target);
    need(&s, om_ir_of_opset(om_graph_opset(v->model->graph, om_str_of(""))), NULL);
    if (plain_initializer(v))
        need(&s, IR_PLAIN_INITIALIZERS, NULL);
    om_finding finding = {.code = OM_CODE_MISSING_IR_VERSION,
                          .rejected_by = OM_BY_CHECKER,
                          .message = "the model does not state its IR version"};
    if (stated)
        finding.message =
            om_format(v->ctx, "the model states IR version %lld, from before there were opsets",
                      (long long)stated);
    set_version(v, finding, s.version < newest ? s.version : newest);
}

static void lower_version(om_versions *v) {
    survey s = survey_model(v->model, true);
    int64_t stated = v->model->ir_version, newest = om_target_max_ir(v->target);
    om_target standard = om_target_parse(v->ctx, "onnx", NULL);
    bool is_known = stated <= om_target_max_ir(&standard);
    om_finding finding = {
        .code = OM_CODE_IR_TOO_NEW,
        .rejected_by = is_known ? OM_BY_ORT : OM_BY_BOTH,
        .message = om_format(v->ctx, "the model has IR version %lld, and %s reads up to %lld",
                             (long long)stated, v->target->title, (long long)newest)};
    if (s.version > newest) {
        finding.note = om_format(v->ctx, "it uses %s, which came with IR version %lld", s.feature,
                                 (long long)s.version);
        finding.advice = "use a newer runtime";
        om_finding_add(v->findings, finding);
        return;
    }
    if (!is_known && s.has_unknown_fields) {
        finding.grade = OM_GUESS;
        finding.note = "the file has fields that no known version defines; they may matter";
    }
    // No higher than the model needs, so that the checker beside the runtime takes it too.
    need(&s, om_ir_of_opset(om_graph_opset(v->model->graph, om_str_of(""))), NULL);
    need(&s, v->model->functions.count ? IR_OVERLOADS : IR_PLAIN_INITIALIZERS, NULL);
    set_version(v, finding, s.version < newest ? s.version : newest);
}

static void allow_plain_initializers(om_versions *v) {
    const om_value *value = plain_initializer(v);
    if (!value)
        return;
    om_finding finding = {
        .code = OM_CODE_INITIALIZER_NOT_INPUT,
        .node = value->graph->owner,
        .rejected_by = value->graph->owner ? OM_BY_BOTH : OM_BY_CHECKER,
        .message =
            om_format(v->ctx, "initializer '%.*s' is no input of %s, as IR version 3 demands",
                      OM_S(value->name), om_graph_title(value->graph))};
    set_version(v, finding, IR_PLAIN_INITIALIZERS);
}

// Runtimes take any type in any version, and so did the checkers of older runtimes' day.
static void allow_types(om_versions *v) {
    if (!om_is_as_new_as(v->target, 28))
        return;
    survey s = {.ctx = v->ctx, .version = v->model->ir_version};
    const om_graph *graph = v->model->graph;
    // An opset that is no newer than the IR version has no newer types.
    s.skips_nodes = om_ir_of_opset(om_graph_opset(graph, om_str_of(""))) <= s.version;
    s.only_types = true;
    survey_graph(&s, graph);
    if (!s.feature || s.version > om_target_max_ir(v->target))
        return;
    set_version(v,
                (om_finding){.code = OM_CODE_IR_TOO_OLD,
                             .rejected_by = OM_BY_CHECKER,
                             .message = om_format(
                                 v->ctx, "the model has IR version %lld, and %s came with %lld",
                                 (long long)v->model->ir_version, s.feature, (long long)s.version)},
                s.version);
}

void om_settle_ir(om_versions *v) {
    int64_t stated = v->model->ir_version;
    if (stated < IR_IMPORTS)
        supply_version(v);
    else if (stated > om_target_max_ir(v->target))
        lower_version(v);
    else if (stated < IR_PLAIN_INITIALIZERS)
        allow_plain_initializers(v);
    if (stated >= IR_IMPORTS && stated < om_target_max_ir(v->target))
        allow_types(v);
}

om_ir_need om_ir_needed(om_model *model) {
    survey s = survey_model(model, false);
    if (s.initialized)
        need(&s, IR_PLAIN_INITIALIZERS, "initializers in a subgraph");
    return (om_ir_need){s.version, s.feature};
}

// In version 3 each initializer is listed among the inputs, and is a constant all the same.
void om_set_ir(om_model *model, int64_t version) {
    om_graph *graph = model->graph;
    for (size_t i = 0; version < IR_PLAIN_INITIALIZERS && i < graph->initializers.count; i++) {
        om_value *value = graph->initializers.items[i];
        if (value->kind != OM_VALUE_INITIALIZER)
            continue;
        om_decl *decl = om_decl_new(value);
        decl->rank = value->initializer->rank;
        decl->dims = OM_ARRAY(model->ctx, om_decl_dim, (size_t)decl->rank);
        for (int32_t axis = 0; axis < decl->rank; axis++)
            decl->dims[axis] =
                (om_decl_dim){.size = value->initializer->dims[axis], .has_size = true};
        OM_PUSH(model->ctx, graph->inputs, decl);
        om_touch_graph(graph);
    }
    model->ir_version = version;
    model->edited = true;
}
