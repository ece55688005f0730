// scikit-learn's converter.
#include "exporters/exporter.h"

// It takes every value to have the input's type, and so casts the scores of stacked estimators.
static bool truncates_scores(om_scene *s) {
    const om_value *scores = s->node->inputs[0], *result = s->node->outputs[0];
    return om_type_kind(scores->type) == OM_KIND_FLOATING &&
           om_attr_int(s->node, "to", 0) == OM_INT64 &&
           om_str_find(result->name, "_castio") != SIZE_MAX;
}

// clang-format off
static const om_habit HABITS[] = {
    {OM_ASK_CAST, OM_OP_Cast, truncates_scores, .is_silent = true,
     .fault = "predictions or probabilities are cast to the input's integer type"},
    {0},
};
// clang-format on

const om_exporter om_skl2onnx = {
    .name = "skl2onnx",
    .framework = "scikit-learn",
    .producer = "skl2onnx",
    .graphs = {"ONNX(*"},
    .outputs = {"variable", "output_probability"},
    .cast = ".astype() and the same type in initial_types",
    .name_axes = "give these axes the size None in initial_types",
    .habits = HABITS,
};
