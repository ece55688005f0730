#include "ops/typing.h"

enum { LIKE_INPUT = 0xff };

// Operators whose result type is a number in an attribute.
static const struct {
    const char *attr;
    uint8_t fallback;
} BY_ATTRIBUTE[OM_OP_COUNT] = {
    [OM_OP_Cast] = {"to", OM_UNKNOWN},
    [OM_OP_BitCast] = {"to", OM_UNKNOWN},
    [OM_OP_RandomNormal] = {"dtype", OM_FLOAT},
    [OM_OP_RandomUniform] = {"dtype", OM_FLOAT},
    [OM_OP_Multinomial] = {"dtype", OM_INT32},
    [OM_OP_SequenceEmpty] = {"dtype", OM_FLOAT},
    [OM_OP_RandomNormalLike] = {"dtype", LIKE_INPUT},
    [OM_OP_RandomUniformLike] = {"dtype", LIKE_INPUT},
    [OM_OP_EyeLike] = {"dtype", LIKE_INPUT},
    [OM_OP_Bernoulli] = {"dtype", LIKE_INPUT},
    [OM_OP_BlackmanWindow] = {"output_datatype", OM_FLOAT},
    [OM_OP_HammingWindow] = {"output_datatype", OM_FLOAT},
    [OM_OP_HannWindow] = {"output_datatype", OM_FLOAT},
    [OM_OP_MelWeightMatrix] = {"output_datatype", OM_FLOAT},
    [OM_OP_LayerNormalization] = {"stash_type", OM_FLOAT},
    [OM_OP_QuantizeLinear] = {"output_dtype", OM_UINT8},
    [OM_OP_DequantizeLinear] = {"output_dtype", OM_UNKNOWN},
};

const char *om_type_attr(const om_node *node) {
    return BY_ATTRIBUTE[node->op].attr;
}

static int var_of(const om_formal *formal, const om_value *operand) {
    return formal && operand && formal->arity != OM_VARIADIC_MIXED ? formal->var : -1;
}

int om_input_var(const om_node *node, size_t index) {
    return var_of(om_schema_input(node->schema, index), om_node_input(node, index));
}

int om_output_var(const om_node *node, size_t index) {
    return var_of(om_schema_output(node->schema, index), om_node_output(node, index));
}

bool om_bind_inputs(const om_node *node, om_binding *binding) {
    bool agree = true;
    for (size_t var = 0; var < node->schema->var_count; var++)
        binding->vars[var] = 0;
    for (uint32_t i = 0; i < node->input_count; i++) {
        int var = om_input_var(node, i);
        if (var < 0 || !om_type_elem(node->inputs[i]->type))
            continue;
        if (!binding->vars[var])
            binding->vars[var] = node->inputs[i]->type;
        agree &= binding->vars[var] == node->inputs[i]->type;
    }
    if (node->op == OM_OP_SequenceInsert && binding->vars[0] && binding->vars[1])
        agree &= om_type_elem(binding->vars[0]) == om_type_elem(binding->vars[1]);
    return agree;
}

void om_bind_outputs(const om_node *node, om_binding *binding) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        int var = om_output_var(node, i);
        if (var >= 0 && !binding->vars[var] && om_type_elem(node->outputs[i]->type))
            binding->vars[var] = node->outputs[i]->type;
    }
}

om_type om_refused_operand(const om_schema *schema, const om_node *node) {
    for (uint32_t i = 0; i < node->input_count + node->output_count; i++) {
        bool is_input = i < node->input_count;
        const om_value *value = is_input ? node->inputs[i] : node->outputs[i - node->input_count];
        const om_formal *formal =
            is_input ? om_schema_input(schema, i) : om_schema_output(schema, i - node->input_count);
        if (value && formal && om_type_elem(value->type) &&
            !om_type_set_has(schema->vars[formal->var].allowed, value->type))
            return value->type;
    }
    return 0;
}

bool om_binding_runs(const om_target *target, const om_node *node, const om_binding *binding) {
    const om_schema *schema = node->schema;
    for (int var = 0; var < schema->var_count; var++)
        if (binding->vars[var] && !om_type_set_has(schema->vars[var].allowed, binding->vars[var]))
            return false;
    return om_target_runs(target, schema, node, binding->vars);
}

static om_type bound_input(const om_node *node, size_t index, const om_binding *binding) {
    int var = om_input_var(node, index);
    return var < 0 ? 0 : binding->vars[var];
}

static om_type type_of_attr_value(const om_attr *attr) {
    switch (attr ? attr->kind : OM_ATTR_UNSET) {
    case OM_ATTR_FLOAT:
    case OM_ATTR_FLOATS:
        return OM_FLOAT;
    case OM_ATTR_INT:
    case OM_ATTR_INTS:
        return OM_INT64;
    case OM_ATTR_STRING:
    case OM_ATTR_STRINGS:
        return OM_STRING;
    case OM_ATTR_TENSOR:
    case OM_ATTR_SPARSE_TENSOR:
        return attr->t ? om_type_elem(attr->t->elem) : 0;
    case OM_ATTR_TYPE:
        return attr->type ? attr->type->type : 0;
    default:
        return 0;
    }
}

// The type of the first attribute that has a value and whose name starts with `prefix`.
static om_type type_of_attr_family(const om_node *node, const char *prefix) {
    for (uint32_t i = 0; i < node->attr_count; i++) {
        if (!om_str_starts(node->attrs[i].name, prefix))
            continue;
        const om_attr *attr = om_attr_resolve(node, &node->attrs[i]);
        bool is_empty_list =
            attr && attr->kind >= OM_ATTR_FLOATS && attr->kind <= OM_ATTR_STRINGS && !attr->count;
        if (attr && (!is_empty_list || node->op == OM_OP_Constant))
            return type_of_attr_value(attr);
    }
    return 0;
}

static om_type from_attribute(const om_node *node, om_type first) {
    int64_t number = om_attr_int(node, om_type_attr(node), 0);
    uint8_t fallback = BY_ATTRIBUTE[node->op].fallback;
    if (number)
        return number > 0 && number < OM_WRAP_MAP ? (om_type)number : 0;
    return fallback == LIKE_INPUT ? first : fallback;
}

static om_type wrapped(om_type type, unsigned wrapper) {
    return type ? om_type_wrap(type, wrapper) : 0;
}

static om_type swapped_label(om_type first) {
    if (!first)
        return 0;
    return first == OM_STRING ? OM_INT64 : OM_STRING;
}

static om_type unbound_result(const om_node *node, const om_binding *binding) {
    om_type first = bound_input(node, 0, binding), found;
    switch (node->op) {
    case OM_OP_Constant:
        return type_of_attr_family(node, "");
    case OM_OP_ConstantOfShape:
        found = type_of_attr_family(node, "value");
        return found ? found : OM_FLOAT;
    case OM_OP_QuantizeLinear: // a zero point of unknown type would decide
        return om_node_input(node, 2) ? 0 : from_attribute(node, first);
    case OM_OP_DequantizeLinear:
        found = from_attribute(node, first);
        return found ? found : bound_input(node, 1, binding);
    case OM_OP_SequenceEmpty:
        return wrapped(from_attribute(node, first), OM_WRAP_SEQUENCE);
    case OM_OP_SequenceConstruct:
    case OM_OP_SplitToSequence:
        return wrapped(first, OM_WRAP_SEQUENCE);
    case OM_OP_SequenceAt:
    case OM_OP_ConcatFromSequence:
    case OM_OP_DictVectorizer:
        return om_type_elem(first);
    case OM_OP_Optional:
        return wrapped(om_node_input(node, 0) ? first : type_of_attr_family(node, "type"),
                       OM_WRAP_OPTIONAL);
    case OM_OP_OptionalGetElement:
        return om_type_wrapper(first) == OM_WRAP_OPTIONAL ? om_type_unwrap(first) : first;
    case OM_OP_LinearClassifier:
    case OM_OP_SVMClassifier:
    case OM_OP_TreeEnsembleClassifier:
        return type_of_attr_family(node, "classlabels_") == OM_STRING ? OM_STRING : OM_INT64;
    case OM_OP_ZipMap:
        found = type_of_attr_family(node, "classlabels_");
        return found ? wrapped(wrapped(OM_FLOAT, OM_WRAP_MAP | (unsigned)found), OM_WRAP_SEQUENCE)
                     : 0;
    case OM_OP_CategoryMapper:
        return swapped_label(first);
    case OM_OP_LabelEncoder:
        return node->schema->since == 1 ? swapped_label(first)
                                        : type_of_attr_family(node, "values_");
    case OM_OP_CastMap: {
        om_str to = om_attr_string(node, "cast_to", "TO_FLOAT");
        if (om_str_is(to, "TO_FLOAT"))
            return OM_FLOAT;
        return om_str_is(to, "TO_INT64") ? OM_INT64 : OM_STRING;
    }
    default:
        if (om_str_is(node->op_type, "QGemm")) // it quantizes its result if it has a zero point
            return om_node_input(node, 8) ? bound_input(node, 8, binding) : OM_FLOAT;
        return om_type_attr(node) ? from_attribute(node, first) : 0;
    }
}

om_type om_result_type(const om_node *node, size_t index, const om_binding *binding) {
    int var = om_output_var(node, index);
    if (var < 0)
        return 0;
    // Nothing is known of what a tensor's operator makes of a sequence.
    if (binding->vars[var] > 0xff &&
        !om_type_set_has(node->schema->vars[var].allowed, binding->vars[var]) &&
        node->op != OM_OP_Identity && !node->schema->vars[var].allowed->other_count)
        return 0;
    if (binding->vars[var])
        return binding->vars[var];
    om_type only = om_type_set_only(node->schema->vars[var].allowed);
    if (only)
        return only;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (om_input_var(node, i) == var)
            return 0;
    return unbound_result(node, binding);
}
