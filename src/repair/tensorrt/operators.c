// Operators that TensorRT lacks: written with others where their definition allows, else reported.
#include "repair/tensorrt/tensorrt.h"

static om_value *unary(om_site site, const char *op_type, om_value *x) {
    return om_emit(site, op_type, x->type, OM_IN(x));
}

static om_value *binary(om_site site, const char *op_type, om_value *a, om_value *b) {
    return om_emit(site, op_type, a->type, OM_IN(a, b));
}

static om_value *with_number(om_site site, const char *op_type, om_value *x, double number) {
    return binary(site, op_type, x, om_emit_scalar(site, om_type_elem(x->type), number));
}

static om_value *write_cast_like(om_site site, const om_node *node) {
    om_value *cast = om_emit_cast(site, node->inputs[0], om_type_elem(node->outputs[0]->type));
    return cast == node->inputs[0] ? unary(site, "Identity", cast) : cast;
}

static om_value *write_gelu(om_site site, const om_node *node) {
    static const double SQRT_HALF = 0.70710678118654752;
    static const double SQRT_2_OVER_PI = 0.79788456080286536;
    static const double CUBIC = 0.044715;
    om_value *x = node->inputs[0];
    om_value *curve;
    if (om_str_is(om_attr_string(node, "approximate", "none"), "tanh")) {
        om_value *cube = binary(site, "Mul", binary(site, "Mul", x, x), x);
        om_value *sum = binary(site, "Add", x, with_number(site, "Mul", cube, CUBIC));
        curve = unary(site, "Tanh", with_number(site, "Mul", sum, SQRT_2_OVER_PI));
    } else {
        curve = unary(site, "Erf", with_number(site, "Mul", x, SQRT_HALF));
    }
    om_value *share = with_number(site, "Mul", with_number(site, "Add", curve, 1), 0.5);
    return binary(site, "Mul", x, share);
}

static om_value *write_mish(om_site site, const om_node *node) {
    om_value *x = node->inputs[0];
    return binary(site, "Mul", x, unary(site, "Tanh", unary(site, "Softplus", x)));
}

static om_value *write_swish(om_site site, const om_node *node) {
    om_value *x = node->inputs[0];
    om_value *scaled = with_number(site, "Mul", x, om_attr_float(node, "alpha", 1));
    return binary(site, "Mul", x, unary(site, "Sigmoid", scaled));
}

static om_value *flattened(om_site site, om_value *value) {
    return binary(site, "Reshape", value, om_trt_ints1(site, -1));
}

static om_value *write_compress(om_site site, const om_node *node) {
    om_value *mask = om_emit_cast(site, node->inputs[1], OM_FLOAT);
    om_value *chosen = flattened(site, om_emit(site, "NonZero", OM_INT64, OM_IN(mask)));
    om_value *data =
        om_node_attr(node, "axis") ? node->inputs[0] : flattened(site, node->inputs[0]);
    return om_trt_gather(site, data, chosen, om_attr_int(node, "axis", 0));
}

// ~x is -1 - x, which cannot overflow; narrower types are brought back into range later.
static om_value *write_bitwise_not(om_site site, const om_node *node) {
    om_value *x = node->inputs[0];
    om_tensor *ones =
        om_tensor_of_ints(site.graph->model->ctx, om_type_elem(x->type), 0, NULL, &(int64_t){-1});
    return binary(site, "Sub", om_emit_tensor(site, ones), x);
}

// From opset 18 on, these two also take a plain tensor, and the first takes nothing at all.
static om_value *write_has_element(om_site site, const om_node *node) {
    return om_emit_scalar(site, OM_BOOL, om_node_input(node, 0) != NULL);
}

static om_value *write_get_element(om_site site, const om_node *node) {
    return unary(site, "Identity", node->inputs[0]);
}

typedef struct definition {
    om_value *(*write)(om_site site, const om_node *node);
    const char *parts;
} definition;

static const definition definitions[OM_OP_COUNT] = {
    [OM_OP_BitwiseNot] = {write_bitwise_not, "Sub"},
    [OM_OP_CastLike] = {write_cast_like, "Cast"},
    [OM_OP_Compress] = {write_compress, "NonZero and Gather"},
    [OM_OP_Gelu] = {write_gelu, "the operators that define it"},
    [OM_OP_Mish] = {write_mish, "Softplus, Tanh and Mul"},
    [OM_OP_OptionalGetElement] = {write_get_element, "Identity"},
    [OM_OP_OptionalHasElement] = {write_has_element, "a constant"},
    [OM_OP_Swish] = {write_swish, "Sigmoid and Mul"},
};

// Sequences and optionals have a fault of their own, which covers their operators.
static bool handles_container(const om_node *node) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        const om_value *value =
            i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count];
        unsigned wrapper = value ? om_type_wrapper(value->type) : OM_WRAP_NONE;
        if (wrapper == OM_WRAP_SEQUENCE || wrapper == OM_WRAP_OPTIONAL)
            return true;
    }
    return false;
}

static bool can_rewrite(const om_node *node) {
    const om_value *input = om_node_input(node, 0);
    const om_value *output = om_node_output(node, 0);
    return definitions[node->op].write && !om_node_has_refs(node) && output &&
           om_type_is_tensor(output->type) &&
           (!input || om_type_kind(input->type) != OM_KIND_OTHER);
}

static om_fault *report_missing(om_run *run, const om_node *node) {
    om_fault *fault =
        om_fault_add(run, OM_CODE_TENSORRT_OPERATOR, node, OM_BY_TENSORRT,
                     "%s has no %.*s operator", run->options->target.title, OM_S(node->op_type));
    if (om_trt_support_of(run, node->op).since)
        om_fault_note(run, fault, "TensorRT 10 has it");
    if (can_rewrite(node))
        om_fault_repair(run, fault, OM_EXACT, "write it with %s", definitions[node->op].parts);
    else
        fault->advice = "compute this outside the exported model, or supply a TensorRT plugin";
    return fault;
}

static om_fault *warn_if_recent(om_run *run, const om_node *node) {
    int since = om_trt_support_of(run, node->op).since;
    if (since <= OM_TRT_10)
        return NULL;
    return om_warning_add(run, OM_CODE_TENSORRT_UNLISTED, node,
                          "%.*s needs TensorRT %d.%d or later", OM_S(node->op_type), since / 100,
                          since % 100);
}

bool om_trt_replace_operators(om_run *run) {
    // All nodes of an operator share one entry, or two if only some can be rewritten.
    om_fault *entries[OM_OP_COUNT][2] = {{0}};
    om_nodes nodes = om_model_nodes(run->model);
    bool edited = false;
    for (size_t i = 0; i < nodes.count; i++) {
        om_node *node = nodes.items[i];
        if (!node->schema)
            continue;
        if (om_trt_has_operator(run, node->op)) {
            if (!entries[node->op][0])
                entries[node->op][0] = warn_if_recent(run, node);
            continue;
        }
        if (handles_container(node))
            continue;
        om_fault **entry = &entries[node->op][can_rewrite(node)];
        if (*entry)
            om_fault_symptom(run, *entry, node, "%s is one too", om_node_label(node));
        else
            *entry = report_missing(run, node);
        if ((*entry)->fixed) {
            om_node_replace(node, definitions[node->op].write(om_before(node), node));
            edited = true;
        }
    }
    return edited;
}
