#include "ops/form.h"

bool om_inputs_fit(const om_node *node, const om_schema *schema) {
    int64_t count = node->input_count;
    if (count < schema->min_inputs || count > schema->max_inputs)
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i] && om_schema_input(schema, i)->arity != OM_OPTIONAL)
            return false;
    return true;
}

bool om_outputs_fit(const om_node *node, const om_schema *schema) {
    int64_t count = node->output_count;
    if (count < schema->min_outputs || count > schema->max_outputs)
        return false;
    for (uint32_t i = 0; i < node->output_count; i++)
        if (!node->outputs[i] && om_schema_output(schema, i)->arity != OM_OPTIONAL)
            return false;
    if (schema->op != OM_OP_BatchNormalization)
        return true;
    // It gives all its statistics, in training, or none.
    const om_attr *training = om_node_own_attr(node, "training_mode");
    if (schema->since < 14 || (training && training->ref.len))
        return count == 1 || count == schema->max_outputs;
    return count == (om_attr_int(node, "training_mode", 0) ? schema->max_outputs : 1);
}

bool om_attr_is_tolerated(const om_schema *schema, om_str name) {
    static const char *const UNCHECKED[] = {"BiasDropout",    "BitmaskBiasDropout",
                                            "BitmaskDropout", "EPContext",
                                            "Snpe",           "QOrderedLayerNormalization"};
    if (om_str_starts(name, "__") || schema->op == OM_OP_LayerNormalization)
        return true;
    for (size_t i = 0; schema->runtime_only && i < OM_COUNT(UNCHECKED); i++)
        if (strcmp(schema->name, UNCHECKED[i]) == 0)
            return true;
    return schema->runtime_only && !schema->domain[0];
}

bool om_attr_is_filled(const om_attr *attr) {
    switch (attr->ref.len ? OM_ATTR_UNSET : attr->kind) {
    case OM_ATTR_TENSOR:
    case OM_ATTR_SPARSE_TENSOR:
        return attr->t != NULL;
    case OM_ATTR_GRAPH:
        return attr->g != NULL;
    case OM_ATTR_TYPE:
        return attr->type != NULL;
    default:
        return true;
    }
}

static bool attributes_fit(const om_node *node, const om_schema *schema, const om_schema *also) {
    for (uint32_t i = 0; i < node->attr_count; i++) {
        const om_attr *attr = &node->attrs[i];
        const om_attr_spec *spec = om_schema_attr(schema, attr->name);
        if (!spec && also)
            spec = om_schema_attr(also, attr->name);
        if (spec ? spec->kind != attr->kind || !om_attr_is_filled(attr)
                 : !om_attr_is_tolerated(schema, attr->name))
            return false;
    }
    for (uint8_t i = 0; i < schema->attr_count; i++) {
        if (!schema->attrs[i].required)
            continue;
        const om_attr *attr = om_node_own_attr(node, schema->attrs[i].name);
        if (!attr || (attr->ref.len && !node->graph->function))
            return false;
    }
    return true;
}

static bool has_mode(const om_node *node, const char *one, const char *other) {
    om_str mode = om_attr_string(node, "mode", "");
    return om_str_is(mode, one) || om_str_is(mode, other);
}

// The length of a 1-d value as the file states it, or -1.
static int64_t stated_length(const om_value *value) {
    const om_tensor *tensor = value->initializer ? value->initializer : om_value_tensor(value);
    if (tensor)
        return tensor->rank == 1 ? tensor->dims[0] : -1;
    const om_decl *decl = value->decl;
    return decl && decl->rank == 1 && decl->dims[0].has_size ? decl->dims[0].size : -1;
}

bool om_scales_by_group(const om_node *node) {
    int64_t length = stated_length(node->inputs[1]);
    return length < 0 || length == om_attr_int(node, "num_groups", length);
}

// What schemas cannot say, but checkers or runtimes ask all the same.
static bool follows_rules(const om_node *node, const om_schema *schema) {
    switch (schema->op) {
    case OM_OP_Constant:
        return node->attr_count > 0;
    case OM_OP_Flatten:
        return schema->since >= 11 || om_attr_int(node, "axis", 1) >= 0;
    case OM_OP_GridSample:
        return schema->since < 20 ? !has_mode(node, "linear", "cubic")
                                  : !has_mode(node, "bilinear", "bicubic");
    case OM_OP_GroupNormalization:
        return schema->since >= 21 || om_scales_by_group(node);
    case OM_OP_Resize:
        return schema->since < 11 || om_node_input(node, 2) || om_node_input(node, 3);
    case OM_OP_Split:
        return schema->since < 18 || om_node_input(node, 1) ||
               om_node_own_attr(node, "num_outputs");
    default:
        return true;
    }
}

static bool fits(const om_node *node, const om_schema *schema, const om_schema *also) {
    return om_inputs_fit(node, schema) && om_outputs_fit(node, schema) &&
           attributes_fit(node, schema, also) && follows_rules(node, schema);
}

bool om_form_fits(const om_node *node, const om_schema *schema) {
    return fits(node, schema, NULL);
}

// The first versions of these ask for so little that a node with a part missing would pass for one.
static bool fits_by_accident(const om_node *node, const om_schema *schema) {
    if (schema->since != 1)
        return false;
    switch (schema->op) {
    case OM_OP_Concat:
        return true;
    case OM_OP_LpPool:
        return !om_node_own_attr(node, "kernel_shape");
    case OM_OP_Reshape:
        return !om_node_own_attr(node, "shape");
    case OM_OP_Split:
        return node->input_count > 1;
    default:
        return false;
    }
}

const om_schema *om_form_nearest(const om_node *node, int64_t opset) {
    const om_schema *in_force = om_schema_find(NULL, node->domain, node->op_type, opset);
    const om_schema *nearest = NULL;
    int64_t least = INT64_MAX;
    const om_schema *form = om_schema_find(NULL, node->domain, node->op_type, INT64_MAX);
    for (; form; form = om_schema_previous(form)) {
        const om_schema *next = om_schema_next(form);
        int64_t distance = form->since - opset;
        if (distance <= 0)
            distance = next && next->since <= opset ? opset - next->since + 1 : 0;
        if (distance <= least && !fits_by_accident(node, form) && fits(node, form, in_force)) {
            nearest = form;
            least = distance;
        }
    }
    return nearest;
}
