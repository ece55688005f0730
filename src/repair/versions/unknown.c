// Operators that neither ONNX nor the target has. Their nodes are left unchecked.
#include "exporters/exporter.h"
#include "legalize/gaps.h"
#include "repair/structure/nearest.h"
#include "repair/versions/versions.h"

// By the start of the domain; the first match counts.
static const struct {
    const char *domain, *supplier;
} SUPPLIERS[] = {
    {"ai.onnx.contrib", "onnxruntime-extensions"},
    {"com.microsoft.extensions", "onnxruntime-extensions"},
    {"com.microsoft.nchwc", "ONNX Runtime, on the kind of processor that optimized the model"},
    {"com.microsoft", "ONNX Runtime"},
    {"com.ms.internal", "the execution provider of ONNX Runtime that optimized the model"},
    {"com.amd", "AMD Quark or Ryzen AI"},
    {"com.vai", "Vitis AI"},
    {"com.qti", "Qualcomm's AI Engine Direct"},
    {"qti_aisw", "Qualcomm's AI Engine Direct"},
    {"aimet", "AIMET"},
    {"ai.graphcore", "Graphcore's PopART"},
    {"mmdeploy", "MMDeploy's library of custom operators"},
    {"mmcv", "MMCV's library of custom operators"},
    {"trt", "TensorRT, as a plugin"},
    {"TRT", "TensorRT, as a plugin"},
    {"org.openvinotoolkit", "OpenVINO"},
    {"qonnx", "QONNX"},
    {"finn", "FINN"},
    {"onnx.brevitas", "QONNX"},
    {"org.pytorch.aten", "PyTorch alone: the exporter fell back to an ATen operator"},
    {"org.pytorch._caffe2", "Caffe2"},
    {"aten", "PyTorch alone: the exporter could not translate it"},
    {"prim", "PyTorch alone: the exporter could not translate it"},
    {"torchvision", "torchvision alone: the exporter could not translate it"},
    {"pkg.", "a function that PyTorch's exporter puts in the model, and that is gone"},
    {"ai.onnx.converters.tensorflow", "TensorFlow alone: tf2onnx could not translate it"},
    {"com.google.tensorflow", "TensorFlow alone: tf2onnx could not translate it"},
    {"Paddle", "PaddlePaddle's FastDeploy"},
    {"baidu", "PaddlePaddle's FastDeploy"},
};

// The checker lets these pass in any opset, with a warning.
static bool is_experiment(const om_node *node) {
    static const char *const NAMES[] = {
        "ATen",        "Affine",          "ConstantFill",       "Crop",  "DynamicSlice", "GRUUnit",
        "ImageScaler", "GivenTensorFill", "ParametricSoftplus", "Scale", "ScaledTanh"};
    for (size_t i = 0; om_domain_is_default(node->domain) && i < OM_COUNT(NAMES); i++)
        if (om_str_is(node->op_type, NAMES[i]))
            return true;
    return false;
}

static bool is_plugin(const om_node *node) {
    return om_str_ends(node->op_type, "_TRT") || om_str_starts(node->op_type, "TRT") ||
           om_str_starts(node->domain, "trt") || om_str_starts(node->domain, "TRT");
}

static bool is_own_plugin(const om_versions *v, const om_node *node) {
    return om_target_has(v->target, OM_HAS_TRT_PLUGINS) && is_plugin(node);
}

static const char *supplier_of(const om_versions *v, const om_node *node) {
    if (is_plugin(node))
        return "TensorRT, as a plugin";
    if (om_str_is(node->op_type, "ATen"))
        return "PyTorch alone: the exporter fell back to an ATen operator";
    om_target newest = om_target_parse(v->ctx, "ort", NULL);
    if (om_schema_find(&newest, node->domain, node->op_type, 1))
        return v->target->ort_column ? "a later release of ONNX Runtime" : "ONNX Runtime";
    for (size_t i = 0; i < OM_COUNT(SUPPLIERS); i++)
        if (om_str_starts(node->domain, SUPPLIERS[i].domain))
            return SUPPLIERS[i].supplier;
    return NULL;
}

static const char *full_name(om_ctx *ctx, const om_node *node) {
    return om_format(ctx, "%.*s%s%.*s", OM_S(node->domain), node->domain.len ? "::" : "",
                     OM_S(node->op_type));
}

static void report_custom(om_versions *v, const om_node *node) {
    const char *name = full_name(v->ctx, node), *supplier = supplier_of(v, node);
    bool is_fault = om_target_has(v->target, OM_LACKS_CUSTOM_OPERATORS) && !is_own_plugin(v, node);
    om_finding finding = {
        .code = OM_CODE_CUSTOM_OPERATOR,
        .node = node,
        .message = om_format(v->ctx, "%s uses %s, which is not part of %s and was not checked",
                             om_node_label(node), name, v->target->title),
        .kind = name,
        .note = supplier ? om_format(v->ctx, "it usually comes from %s", supplier) : NULL};
    if (is_fault) {
        finding.rejected_by = om_target_rejecter(v->run);
        finding.advice = "register its library with the runtime and pass --ignore custom-operator, "
                         "or export it as standard operators";
    }
    om_finding_add(v->findings, finding);
}

static const om_nearest *nearest_operator(om_versions *v, om_str op_type) {
    void **slot = om_map_slot(v->ctx, &v->suggestions, op_type);
    if (*slot)
        return *slot;
    om_nearest *nearest = *slot = OM_NEW(v->ctx, om_nearest);
    *nearest = om_nearest_start(op_type, &v->suggestion_budget);
    nearest->distance = 2 + op_type.len / 6;
    for (int op = OM_OP_OTHER + 1; op < OM_OP_COUNT; op++)
        if (!om_nearest_consider(nearest, om_str_of(om_schema_first((om_op)op)->name)))
            break;
    return nearest;
}

// The operator that the node would be in another case or domain.
static const om_schema *find_namesake(om_versions *v, const om_node *node) {
    const om_nearest *nearest = nearest_operator(v, node->op_type);
    om_str name = nearest->distance == 0 ? nearest->best : node->op_type;
    static const char *const DOMAINS[] = {"", "ai.onnx.ml", "com.microsoft"};
    for (size_t i = 0; i < OM_COUNT(DOMAINS); i++) {
        const om_schema *schema = om_schema_find(v->target, om_str_of(DOMAINS[i]), name, INT64_MAX);
        if (schema && !(schema->runtime_only && schema->deprecated))
            return schema;
    }
    return NULL;
}

static void import_domain(om_node *node, int64_t version) {
    om_model *model = node->graph->model;
    om_function *function = node->graph->function;
    const om_import *known = om_import_find(&model->imports, node->domain);
    om_import import = {node->domain, known ? known->version : version};
    if (!known)
        OM_PUSH(model->ctx, model->imports, import);
    if (function && !om_import_find(&function->imports, node->domain))
        OM_PUSH(model->ctx, function->imports, import);
}

static bool mend_standard(om_versions *v, om_node *node) {
    om_str suggestion = nearest_operator(v, node->op_type)->best;
    const om_schema *namesake = find_namesake(v, node);
    const char *supplier = supplier_of(v, node);
    om_finding finding = {.code = OM_CODE_UNKNOWN_OPERATOR,
                          .node = node,
                          .rejected_by = OM_BY_BOTH,
                          .message = om_format(v->ctx, "%s uses '%.*s', which is no operator of %s",
                                               om_node_label(node), OM_S(node->op_type),
                                               om_domain_title(v->ctx, node->domain)),
                          .grade = OM_INFERRED,
                          .kind = full_name(v->ctx, node)};
    if (namesake)
        finding.repair = om_format(v->ctx, "make it %s of %s", namesake->name,
                                   om_domain_title(v->ctx, om_str_of(namesake->domain)));
    else if (supplier)
        finding.note = om_format(v->ctx, "it usually comes from %s", supplier);
    else if (suggestion.len)
        finding.note = om_format(v->ctx, "the nearest standard operator is %.*s", OM_S(suggestion));
    if (!om_finding_add(v->findings, finding)->fixed || !namesake)
        return false;
    node->op_type = om_str_of(namesake->name);
    node->domain = om_str_of(namesake->domain);
    om_touch_node(node);
    // The version that most tools write, for a model that had no use for the domain before.
    import_domain(node, node->domain.len ? 1 : 13);
    return om_graph_opset(node->graph, node->domain) > 0;
}

bool om_mend_operator(om_versions *v, om_node *node) {
    if (om_target_has_extra(v->target, node))
        return false;
    bool is_passed_on = v->run->exporter->unconverted && om_domain_is_default(node->domain) &&
                        !is_experiment(node) && !is_plugin(node) && !find_namesake(v, node);
    if (is_passed_on || om_rule_for(node, 0)) {
        OM_PUSH(v->ctx, v->leftovers, node);
        return false;
    }
    bool is_standard_domain = om_domain_is_default(node->domain) ||
                              om_str_is(node->domain, "ai.onnx.ml") ||
                              om_str_is(node->domain, "ai.onnx.training");
    if (is_standard_domain && !is_experiment(node) && !is_own_plugin(v, node))
        return mend_standard(v, node);
    report_custom(v, node);
    return false;
}

void om_warn_of_runtime_operator(om_versions *v, const om_node *node) {
    if (node->domain.len)
        return;
    om_finding finding = {
        .code = OM_CODE_RUNTIME_OPERATOR,
        .node = node,
        .message = om_format(v->ctx, "%s uses %s, which ONNX Runtime has but ONNX does not",
                             om_node_label(node), node->schema->name),
        .kind = node->schema->name};
    om_finding_add(v->findings, finding);
}
