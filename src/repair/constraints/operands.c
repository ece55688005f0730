// Constraints that only the types, shapes or values of a node's operands show, or the machine.
#include "base/os_locale.h"
#include "check/shapes.h"
#include "ir/shape.h"
#include "repair/constraints/constraint.h"

static const char *name_of(const om_probe *probe, om_type type) {
    return om_type_name(probe->ctx, type);
}

void om_check_saturation(om_probe *probe) {
    om_type to = probe->node->outputs[0]->type;
    bool is_small_float =
        om_type_kind(to) == OM_KIND_FLOATING && om_elem_about(om_type_elem(to))->bits <= 8;
    if (!probe->attr->i && to && !is_small_float)
        om_drop_attribute(probe, "saturate", OM_EXACT,
                          "has saturate=0, which is only for casts to 8-bit floats");
}

void om_check_bit_width(om_probe *probe) {
    om_type from = probe->node->inputs[0]->type, to = probe->node->outputs[0]->type;
    int had = om_elem_about(om_type_elem(from))->bits, has = om_elem_about(om_type_elem(to))->bits;
    if (had && has && had != has)
        om_breach(probe, (om_finding){.code = OM_CODE_OPERAND_TYPE},
                  "reads %s as %s, which has another number of bits", name_of(probe, from),
                  name_of(probe, to));
}

void om_check_zero_point(om_probe *probe) {
    const om_value *zero = om_node_input(probe->node, 2);
    int64_t stated = probe->attr->i;
    if (zero && zero->type && stated > 0 && stated < OM_ELEM_COUNT && (om_type)stated != zero->type)
        om_drop_attribute(probe, "output_dtype", OM_GUESS,
                          om_format(probe->ctx, "has output_dtype %s, and a zero point of %s",
                                    name_of(probe, (om_type)stated), name_of(probe, zero->type)));
}

// The schema allows int32, but ONNX's inference reads constant axes as int64.
void om_check_pad_axes(om_probe *probe) {
    om_node *node = probe->node;
    om_value *axes = om_node_input(node, 3);
    if (!axes || axes->type != OM_INT32 ||
        !(axes->initializer || (axes->shape && axes->shape->data)))
        return;
    om_finding finding = {.code = OM_CODE_OPERAND_TYPE, .repair = "cast the axes to int64"};
    if (om_breach(probe, finding, "has constant axes of int32, which loaders cannot read"))
        om_node_set_input(node, 3, om_emit_cast(om_before(node), axes, OM_INT64));
}

void om_check_divisor(om_probe *probe) {
    const om_value *divisor = probe->node->inputs[1];
    const om_shape *shape = divisor->shape;
    if (!shape || !shape->data || om_type_kind(divisor->type) != OM_KIND_INTEGER)
        return;
    bool has_zero = false;
    for (int i = 0; i < shape->count; i++)
        has_zero |= om_dim_is(shape->data[i], 0);
    if (has_zero && (om_value_tensor(divisor) || !probe->node->graph->owner))
        om_breach(probe, (om_finding){.code = OM_CODE_ZERO_DIVISOR}, "divides an integer by 0");
}

// MXNet writes spatial=0 for the usual kind.
void om_check_spatial(om_probe *probe) {
    const om_node *node = probe->node;
    if (!probe->attr->i && om_value_rank(node->inputs[0]) > 2 &&
        om_value_rank(node->inputs[1]) == 1)
        om_drop_attribute(probe, "spatial", OM_INFERRED,
                          "has spatial=0, though its statistics are for each channel");
}

// ONNX Runtime's ConvTranspose passes over them. Its output_shape may start with batch and
// channels.
void om_check_spare_entries(om_probe *probe) {
    static const char *const LISTS[] = {"output_shape", "kernel_shape",   "strides",
                                        "dilations",    "output_padding", "pads"};
    om_node *node = probe->node;
    int axes = om_value_rank(node->inputs[0]) - 2;
    for (size_t i = 0; axes > 0 && i < OM_COUNT(LISTS); i++) {
        const om_attr *list = om_node_attr(node, LISTS[i]);
        size_t wanted = (size_t)axes * (i + 1 == OM_COUNT(LISTS) ? 2 : 1);
        // The shapes have shown any other list that is too short.
        if (!list || !list->count || list->count == wanted || (i > 0 && list->count < wanted))
            continue;
        if (i + 1 < OM_COUNT(LISTS) && !om_is_as_new_as(probe->target, 28))
            continue; // older loaders count only the pads
        om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE, .grade = i ? OM_GUESS : OM_EXACT};
        if (i > 0 || list->count == wanted + 2)
            finding.repair = i ? "drop the last entries" : "drop the batch and the channels";
        if (om_breach(probe, finding, "has %zu entries in its %s, and needs %zu", list->count,
                      LISTS[i], wanted))
            om_node_set_ints(node, LISTS[i], list->ints + (i ? 0 : 2), wanted);
    }
}

void om_check_head_counts(om_probe *probe) {
    static const char *const COUNTS[] = {"q_num_heads", "kv_num_heads"};
    const om_node *node = probe->node;
    for (size_t i = 0; i < OM_COUNT(COUNTS); i++)
        if (node->schema->since >= 25 && om_value_rank(node->inputs[0]) == 4 &&
            om_node_attr(node, COUNTS[i]))
            om_drop_attribute(
                probe, COUNTS[i], OM_INFERRED,
                om_format(probe->ctx, "has %s, which is for inputs of 3 dimensions", COUNTS[i]));
}

// Older releases write such a node out, and add the mask to the causal one as it is.
void om_check_causal_mask(om_probe *probe) {
    om_node *node = probe->node;
    om_value *mask = om_node_input(node, 3);
    om_type wanted = node->inputs[0]->type;
    if (!probe->attr->i || !mask || !mask->type || !wanted || mask->type == OM_BOOL ||
        mask->type == wanted || om_is_as_new_as(probe->target, 32))
        return;
    om_finding finding = {.code = OM_CODE_OPERAND_TYPE,
                          .repair = "cast the mask to the queries' type",
                          .grade = OM_INFERRED};
    if (om_breach(probe, finding, "is causal, and has a mask of %s for queries of %s",
                  name_of(probe, mask->type), name_of(probe, wanted)))
        om_node_set_input(node, 3, om_emit_cast(om_before(node), mask, om_type_elem(wanted)));
}

// Loaders write the node out with constants that are float, whatever its own type.
void om_check_float_only(om_probe *probe) {
    om_node *node = probe->node;
    om_value *x = node->inputs[0];
    om_finding finding = {.code = OM_CODE_OPERAND_TYPE,
                          .repair = "run it in float, and cast back",
                          .grade = x->type == OM_DOUBLE ? OM_LOSSY : OM_EXACT};
    if (om_type_kind(x->type) != OM_KIND_FLOATING || x->type == OM_FLOAT ||
        node->schema->since < 9 || node->schema->since >= 29 ||
        !om_breach(probe, finding, "gets %s, and loaders take only float", name_of(probe, x->type)))
        return;
    om_value *result = node->outputs[0];
    om_node_set_input(node, 0, om_emit_cast(om_before(node), x, OM_FLOAT));
    om_node_set_output(node, 0, om_value_fresh(node->graph, result->name, OM_FLOAT));
    result->producer = NULL;
    om_adopt(result, om_emit_cast(om_after(node), node->outputs[0], om_type_elem(x->type)));
}

// PyTorch leaves out the last axis of a real signal, which older loaders did not mind.
void om_check_signal(om_probe *probe) {
    om_node *node = probe->node;
    om_value *signal = node->inputs[0];
    om_finding finding = {.code = OM_CODE_WRONG_RANK, .repair = "add a last axis of size 1"};
    if (om_value_rank(signal) != 2 ||
        !om_breach(probe, finding, "has a signal of 2 dimensions, but must have 3"))
        return;
    om_site site = om_before(node);
    om_value *last = om_emit_ints(site, (const int64_t[]){2}, 1);
    om_node_set_input(node, 0, om_emit(site, "Unsqueeze", signal->type, OM_IN(signal, last)));
}

void om_check_key_type(om_probe *probe) {
    const om_node *node = probe->node;
    const om_attr *tensor = om_node_attr(node, "keys_tensor");
    om_type given = node->inputs[0]->type;
    om_type keys = om_node_attr(node, "keys_strings")  ? OM_STRING
                   : om_node_attr(node, "keys_int64s") ? OM_INT64
                   : om_node_attr(node, "keys_floats") ? OM_FLOAT
                   : tensor && tensor->t               ? tensor->t->elem
                                                       : OM_UNKNOWN;
    if (keys && given && keys != given)
        om_breach(probe, (om_finding){.code = OM_CODE_OPERAND_TYPE}, "gets %s, but its keys are %s",
                  name_of(probe, given), name_of(probe, keys));
}

static bool needs_locale(const om_node *node, int release) {
    bool ignores_case = !om_attr_int(node, "is_case_sensitive", 0);
    bool changes_case = !om_str_is(om_attr_string(node, "case_change_action", "NONE"), "NONE");
    if (release < 27)
        return ignores_case || (changes_case && release < 18);
    return changes_case || (ignores_case && om_list_length(node, "stopwords"));
}

void om_check_locale(om_probe *probe) {
    static const char UNIVERSAL[] = "C.UTF-8";
    om_node *node = probe->node;
    int release = om_ort_minor(probe->target);
    om_str locale = om_attr_string(node, "locale", om_os_english_locale());
    if (!release || !needs_locale(node, release) || om_os_has_locale(om_cstr(probe->ctx, locale)))
        return;
    om_finding finding = {
        .code = OM_CODE_MISSING_LOCALE,
        .grade = om_str_starts(locale, "en") ? OM_INFERRED : OM_GUESS,
        .advice = "install the locale where the model is to run, or name one that is there"};
    if (om_os_has_locale(UNIVERSAL))
        finding.repair = "use the locale C.UTF-8, which changes case as English does";
    if (om_breach(probe, finding, "needs the locale %.*s, which this machine lacks", OM_S(locale)))
        om_node_set_attr(node, "locale", OM_ATTR_STRING)->s = om_str_of(UNIVERSAL);
}
