// torch.onnx.export(..., dynamo=True).
#include "exporters/exporter.h"

#include "io/model.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool has_its_nodes(const om_model *model) {
    enum { SAMPLE = 32 };
    size_t seen = 0;
    for (const om_node *node = model->graph->first; node && seen++ < SAMPLE; node = node->next)
        if (om_node_metadata(node, "pkg.torch.onnx.fx_node").len ||
            om_str_starts(node->name, "node_") || om_str_starts(node->domain, "pkg.onnxscript"))
            return true;
    return false;
}

static bool has_integer_base(const om_scene *s, double *base) {
    const om_value *value = s->node->inputs[0];
    return om_type_kind(value->type) == OM_KIND_INTEGER && om_read_fill(s->ctx, value, base);
}

// A float as Python prints it. strtod would go by the locale, so the digits reach it without a
// point.
static bool read_decimal(om_str text, double *number) {
    char digits[48], *end;
    size_t point = om_str_find(text, "."), e = om_str_find(text, "e");
    om_str whole = om_str_slice(text, 0, point < e ? point : e);
    om_str fraction = point < e ? om_str_slice(text, point + 1, e) : (om_str){0};
    snprintf(digits, sizeof digits, "%.*s",
             OM_S(om_str_slice(text, e < text.len ? e + 1 : e, text.len)));
    long exponent = strtol(digits, NULL, 10) % 1000 - (long)fraction.len;
    snprintf(digits, sizeof digits, "%.*s%.*se%ld", OM_S(whole), OM_S(fraction), exponent);
    *number = strtod(digits, &end);
    return text.len < 32 && !*end;
}

// It stores the base of 1.5 ** x in the type of x, but quotes the call in the node's metadata.
static bool quotes_float_base(om_scene *s) {
    static const char CALL[] = "aten.pow.Scalar](args = (";
    double base;
    if (!has_integer_base(s, &base))
        return false;
    om_str call = om_node_metadata(s->node, "pkg.torch.onnx.fx_node");
    size_t at = om_str_find(call, CALL);
    if (at == SIZE_MAX)
        return false;
    call = om_str_slice(call, at + sizeof CALL - 1, call.len);
    call = om_str_slice(call, 0, om_str_find(call, ","));
    s->elem = OM_FLOAT;
    return (om_str_find(call, ".") != SIZE_MAX || om_str_find(call, "e") != SIZE_MAX) &&
           read_decimal(call, &s->number) && trunc(s->number) == base;
}

static bool may_have_cut_base(om_scene *s) {
    double base;
    s->elem = s->node->outputs[0]->meant->expected;
    return has_integer_base(s, &base) && om_type_kind(s->elem) == OM_KIND_FLOATING &&
           !om_node_metadata(s->node, "pkg.torch.onnx.fx_node").len;
}

// No program computes 0 ** x or 1 ** x.
static bool has_lost_base(om_scene *s) {
    double base;
    return may_have_cut_base(s) && has_integer_base(s, &base) && fabs(base) < 2;
}

// clang-format off
static const om_habit HABITS[] = {
    {OM_ASK_TYPE, OM_OP_Pow, quotes_float_base, .is_silent = true,
     .fault = "the base of a power was a float, and is stored as an integer"},
    {OM_ASK_TYPE, OM_OP_Pow, has_lost_base, .is_lost = true,
     .fault = "the base of a power was a float, and the file has only its whole part"},
    {OM_ASK_TYPE, OM_OP_Pow, may_have_cut_base, .program = "a power of a float",
     .doubt = "the base may have had a fraction, which the file does not have"},
    {0},
};
// clang-format on

const om_exporter om_dynamo = {
    .name = "PyTorch (dynamo)",
    .framework = "PyTorch",
    .producer = "pytorch",
    .graphs = {"main_graph", "torch_jit", "torch-jit-export"},
    .wrote = has_its_nodes,
    .node_prefix = "node_",
    .cast = ".to()",
    .source_lines = "export again with a recent PyTorch and keep the nodes' metadata",
    .name_axes = "export with dynamic_shapes for these axes",
    .keep_sizes = "export with an example whose dynamic sizes are above 1, and call no int() or "
                  "float() on a size",
    .manners = OM_PROMOTE | OM_DECLARE_RESULTS,
    .habits = HABITS,
};
