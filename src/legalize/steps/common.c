// The steps that many operators share, told apart by their rows.
#include "legalize/steps/steps.h"

#include <float.h>
#include <math.h>

// Whether no call leaves the function's attribute unset.
static bool is_always_given(const om_builder *b, om_str name) {
    const om_function *function = b->home->function;
    if (!function)
        return false;
    for (size_t i = 0; i < function->attr_defaults.count; i++)
        if (om_str_eq(function->attr_defaults.items[i].name, name))
            return true;
    const om_nodes *calls = om_map_get_id(&b->legalizer->calls, (uintptr_t)function);
    const char *wanted = om_cstr(b->ctx, name);
    for (size_t i = 0; calls && i < calls->count; i++) {
        const om_attr *given = om_node_own_attr(calls->items[i], wanted);
        if (!given || given->ref.len)
            return false;
    }
    return calls != NULL;
}

// Whether the input that the attribute became has the type of the data, as Clip's bounds do.
static bool follows_data(const om_node *node, size_t input) {
    return node->schema->inputs[input].var == node->schema->inputs[0].var;
}

// A Constant that takes its value from the caller, as the attribute did.
static om_value *emit_reference(om_builder *b, om_attr attr, size_t input) {
    static const char *const HOLDERS[] = {[OM_ATTR_FLOAT] = "value_float",
                                          [OM_ATTR_INT] = "value_int",
                                          [OM_ATTR_FLOATS] = "value_floats",
                                          [OM_ATTR_INTS] = "value_ints"};
    if (b->opset < 12 || !is_always_given(b, attr.ref)) {
        om_obstruct(b, "it takes %.*s from the function's caller", OM_S(attr.name));
        return NULL;
    }
    bool is_float = attr.kind == OM_ATTR_FLOAT || attr.kind == OM_ATTR_FLOATS;
    om_value *value = om_emit(b->site, "Constant", is_float ? OM_FLOAT : OM_INT64, NULL, 0);
    om_node_set_attr(value->producer, HOLDERS[attr.kind], attr.kind)->ref = attr.ref;
    if (attr.kind == OM_ATTR_INT)
        return om_unsqueeze(b, value, 0);
    return follows_data(b->node, input) ? om_cast_like(b, value, b->node->inputs[0]) : value;
}

// Exporters wrote the ends of float's range, or of a wider integer's, for a bound that was not
// there.
static bool is_no_bound(om_builder *b, float bound, size_t input) {
    om_type type = om_fact_type(b->facts, b->node->inputs[0]);
    const om_elem_info *info = om_elem_about(om_type_elem(type));
    bool is_integer = info->kind == OM_KIND_INTEGER;
    double high = is_integer ? ldexp(1, info->digits) : FLT_MAX;
    double low = is_integer && !info->is_signed ? 0 : -high;
    return b->node->op == OM_OP_Clip && (input == 1 ? bound <= low : bound >= high) &&
           type != OM_FLOAT && type != OM_DOUBLE;
}

static om_value *emit_attribute(om_builder *b, om_attr attr, size_t input) {
    if (attr.ref.len)
        return emit_reference(b, attr, input);
    switch (attr.kind) {
    case OM_ATTR_INT:
        return om_ints(b, &attr.i, 1);
    case OM_ATTR_INTS:
        // An empty list meant the same as none, where that was allowed.
        if (!attr.count && b->node->schema->inputs[input].arity == OM_OPTIONAL)
            return NULL;
        return om_ints(b, attr.ints, attr.count);
    case OM_ATTR_FLOATS:
        return om_floats(b, attr.floats, attr.count);
    default:
        if (!follows_data(b->node, input))
            return om_scalar(b, OM_FLOAT, attr.f);
        return is_no_bound(b, attr.f, input) ? NULL : om_like(b, attr.f, b->node->inputs[0]);
    }
}

void om_step_to_input(om_builder *b, const om_version_step *step) {
    const om_attr *attr = om_node_own_attr(b->node, step->attr);
    if (!attr)
        return;
    size_t input = (size_t)step->number;
    om_value *value = emit_attribute(b, *attr, input);
    om_node_remove_attr(b->node, step->attr);
    if (value)
        om_node_set_input(b->node, input, value);
}

static bool is_float(double number) {
    return !isfinite(number) || (fabs(number) <= FLT_MAX && (double)(float)number == number);
}

static void set_numbers(om_builder *b, const om_attr_spec *spec, om_numbers numbers) {
    om_node *node = b->node;
    if (spec->kind == OM_ATTR_INTS) {
        if (numbers.count || spec->required)
            om_node_set_ints(node, spec->name, numbers.ints, numbers.count);
        return;
    }
    if (spec->kind != OM_ATTR_FLOATS && numbers.count != 1) {
        om_obstruct(b, "its %s is not a single number", spec->name);
        return;
    }
    if (spec->kind == OM_ATTR_INT) {
        om_set_int(node, spec->name, numbers.ints[0]);
        return;
    }
    float *floats = OM_ARRAY(b->ctx, float, numbers.count);
    for (size_t i = 0; i < numbers.count; i++) {
        if (is_float(numbers.reals[i]))
            floats[i] = (float)numbers.reals[i];
        else
            om_obstruct(b, "its %s cannot be written as a float", spec->name);
    }
    om_attr *attr = om_node_set_attr(node, spec->name, spec->kind);
    if (spec->kind == OM_ATTR_FLOAT) {
        attr->f = floats[0];
    } else {
        attr->floats = floats;
        attr->count = numbers.count;
    }
}

static bool says_the_same(const om_attr *attr, om_numbers numbers) {
    if (attr->kind == OM_ATTR_FLOAT)
        return numbers.count == 1 && numbers.reals[0] == attr->f;
    return attr->kind == OM_ATTR_INTS && attr->count == numbers.count &&
           (!attr->count || memcmp(attr->ints, numbers.ints, attr->count * sizeof(int64_t)) == 0);
}

// Rows come last input first on the way down, so this input is the node's last.
void om_step_to_attribute(om_builder *b, const om_version_step *step) {
    om_node *node = b->node;
    size_t input = (size_t)step->number;
    om_numbers numbers;
    if (node->input_count <= input)
        return;
    if (node->inputs[input] && om_known_numbers(b, input, &numbers)) {
        const om_attr *present = om_node_own_attr(node, step->attr);
        if (present && !says_the_same(present, numbers))
            om_obstruct(b, "its %s attribute and its input disagree", step->attr);
        set_numbers(b, om_schema_attr(om_schema_previous(node->schema), om_str_of(step->attr)),
                    numbers);
    }
    om_drop_inputs_from(node, (uint32_t)input);
}

void om_step_drop(om_builder *b, const om_version_step *step) {
    om_node_remove_attr(b->node, step->attr);
}

static bool is_neutral(const om_attr *attr, const om_version_step *step) {
    switch (attr->ref.len ? OM_ATTR_UNSET : attr->kind) {
    case OM_ATTR_STRING:
        return om_str_is(attr->s, step->text);
    case OM_ATTR_FLOAT:
        return attr->f == (float)step->number;
    case OM_ATTR_INT:
        return attr->i == (int64_t)step->number;
    case OM_ATTR_INTS:
        for (size_t i = 0; i < attr->count; i++)
            if (attr->ints[i] != (int64_t)step->number)
                return false;
        return true;
    default:
        return false;
    }
}

void om_step_drop_neutral(om_builder *b, const om_version_step *step) {
    const om_attr *attr = om_node_own_attr(b->node, step->attr);
    if (attr && !is_neutral(attr, step))
        om_obstruct(b, "its %s needs opset %d", step->attr, step->since);
    om_node_remove_attr(b->node, step->attr);
}

void om_step_impossible(om_builder *b, const om_version_step *step) {
    om_obstruct(b, "the operator works in another way from opset %d on", step->since);
}

// Where the specification asked for them, but runtimes take negative ones too.
void om_step_rather_positive_axes(om_builder *b, const om_version_step *step) {
    if (om_fact_rank(b->facts, b->node->inputs[0]) >= 0)
        om_step_positive_axes(b, step);
}

void om_step_positive_axes(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    const om_attr *axis = om_node_own_attr(node, "axis"), *axes = om_node_own_attr(node, "axes");
    if (axis && axis->i < 0 && om_known_rank(b, 0) >= 0)
        om_set_int(node, "axis", axis->i + om_known_rank(b, 0));
    int64_t *positive = NULL;
    for (size_t i = 0; axes && i < axes->count; i++) {
        int rank = axes->ints[i] < 0 ? om_known_rank(b, 0) : -1;
        if (rank < 0)
            continue;
        if (!positive)
            positive = om_copy(b->ctx, axes->ints, axes->count, sizeof *positive);
        // Unsqueeze counts in its result.
        positive[i] += rank + (node->op == OM_OP_Unsqueeze ? (int64_t)axes->count : 0);
    }
    if (positive)
        om_node_set_ints(node, "axes", positive, axes->count);
}
