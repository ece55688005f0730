// Constraints on the attributes of single operators of the default domain.
#include "repair/constraints/constraint.h"

#include <inttypes.h>
#include <math.h>

static void drop_rival(om_probe *probe, const char *name, const char *rival, om_grade grade) {
    om_finding finding = {.code = OM_CODE_CONFLICTING_ATTRIBUTES,
                          .repair = om_format(probe->ctx, "remove %s, and go by %s", name, rival),
                          .grade = grade};
    if (om_breach(probe, finding, "has both %s and %s, and may have only one", rival, name))
        om_node_remove_attr(probe->node, name);
}

// The lists of a convolution or a pool have an entry for each axis, or are left out.
void om_check_window_lists(om_probe *probe) {
    om_node *node = probe->node;
    for (uint32_t i = node->attr_count; i-- > 0;) {
        const om_attr *attr = om_attr_resolve(node, &node->attrs[i]);
        if (!attr || attr->kind != OM_ATTR_INTS || attr->count)
            continue;
        const om_attr_spec *spec = om_schema_attr(node->schema, node->attrs[i].name);
        if (!spec || (node->op == OM_OP_ConvTranspose && !om_is_as_new_as(probe->target, 28) &&
                      strcmp(spec->name, "pads") != 0))
            continue;
        om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE};
        if (!spec->required)
            finding.repair = "remove the attribute, so that its default applies";
        if (om_breach(probe, finding, "has an empty list as its %s", spec->name))
            om_node_remove_attr(node, spec->name);
    }
}

void om_check_auto_pad(om_probe *probe) {
    om_str mode = om_attr_string(probe->node, "auto_pad", "");
    if (om_str_is(mode, "NOTSET") || !om_node_attr(probe->node, "auto_pad") ||
        (!mode.len && probe->node->op != OM_OP_ConvTranspose))
        return;
    if (!mode.len) {
        om_drop_attribute(probe, "auto_pad", OM_EXACT, "has an empty auto_pad beside its pads");
        return;
    }
    om_grade grade = om_str_is(mode, "VALID") ? OM_EXACT : OM_INFERRED;
    for (size_t i = 0; i < probe->attr->count; i++)
        if (probe->attr->ints[i])
            grade = OM_GUESS;
    drop_rival(probe, "pads", "auto_pad", grade);
}

void om_check_pool_pads(om_probe *probe) {
    const om_attr *pads = probe->attr, *kernel = om_node_attr(probe->node, "kernel_shape");
    for (size_t i = 0; kernel && kernel->count && i < pads->count; i++) {
        int64_t size = kernel->ints[i % kernel->count];
        if (size < 1 || pads->ints[i] < size)
            continue;
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "pads by %" PRId64 ", which must be less than its kernel's %" PRId64,
                  pads->ints[i], size);
        return;
    }
}

void om_check_split_count(om_probe *probe) {
    om_node *node = probe->node;
    if (om_node_input(node, 1)) {
        drop_rival(probe, "num_outputs", "a split input", OM_EXACT);
        return;
    }
    // More parts than outputs is a matter for the shapes.
    om_finding few = {.code = OM_CODE_ATTRIBUTE_VALUE,
                      .repair = "set it to the number of outputs",
                      .grade = OM_INFERRED};
    if (probe->attr->i < 1 &&
        om_breach(probe, few, "has num_outputs=%" PRId64 ", and %u output%s", probe->attr->i,
                  node->output_count, om_plural(node->output_count)))
        om_node_set_attr(node, "num_outputs", OM_ATTR_INT)->i = node->output_count;
}

void om_check_constant(om_probe *probe) {
    om_node *node = probe->node;
    // ONNX Runtime reads the first attribute alone.
    for (uint32_t i = node->attr_count; i-- > 1;)
        if (om_schema_attr(node->schema, node->attrs[i].name) &&
            om_attr_resolve(node, &node->attrs[i]) && om_attr_resolve(node, &node->attrs[0]))
            drop_rival(probe, om_cstr(probe->ctx, node->attrs[i].name),
                       om_cstr(probe->ctx, node->attrs[0].name), OM_GUESS);
}

static bool repeats_one_number(om_ctx *ctx, const om_tensor *tensor, om_str *first) {
    size_t width = om_elem_about(tensor->elem)->bits / 8U;
    om_str bytes;
    if (!width || om_tensor_count(tensor) < 1 || !om_tensor_bytes(ctx, tensor, &bytes))
        return false;
    *first = om_str_slice(bytes, 0, width);
    return memcmp(bytes.ptr, bytes.ptr + width, bytes.len - width) == 0;
}

void om_check_fill(om_probe *probe) {
    static const int64_t ONE[] = {1};
    const om_tensor *fill = probe->attr->kind == OM_ATTR_TENSOR ? probe->attr->t : NULL;
    if (!fill || (fill->rank == 1 && fill->dims[0] == 1))
        return;
    om_tensor single = {.elem = fill->elem, .rank = 1, .dims = ONE, .edited = true};
    om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE,
                          .rejected_by = fill->rank == 1 ? OM_BY_ORT : 0};
    if (repeats_one_number(probe->ctx, fill, &single.raw))
        finding.repair = "store the number in a tensor of shape [1]";
    if (om_breach(probe, finding, "has a fill value that is not of shape [1]"))
        om_node_set_attr(probe->node, "value", OM_ATTR_TENSOR)->t =
            om_copy(probe->ctx, &single, 1, sizeof single);
}

// Optional by the schema, but ONNX Runtime asks for it. The recurrent weights have it as a size.
void om_check_hidden_size(om_probe *probe) {
    if (om_node_attr(probe->node, "hidden_size"))
        return;
    const om_value *weights = probe->node->inputs[2];
    const om_tensor *tensor =
        weights->initializer ? weights->initializer : om_value_tensor(weights);
    int64_t size = tensor && tensor->rank == 3 ? tensor->dims[2] : -1;
    if (!tensor && weights->kind == OM_VALUE_INPUT && weights->decl && weights->decl->rank == 3 &&
        weights->decl->dims[2].has_size)
        size = weights->decl->dims[2].size;
    om_finding finding = {.code = OM_CODE_MISSING_ATTRIBUTE};
    if (size > 0)
        finding.repair = "take it from the shape of the recurrent weights";
    if (om_breach(probe, finding, "has no hidden_size"))
        om_node_set_attr(probe->node, "hidden_size", OM_ATTR_INT)->i = size;
}

// Other formats write 0, or less, for a layer that does not clip.
void om_check_clip(om_probe *probe) {
    double clip = om_attr_float(probe->node, "clip", 1);
    if (clip <= 0)
        om_drop_attribute(probe, "clip", OM_INFERRED,
                          om_format(probe->ctx, "has clip=%g, which must be above 0", clip));
}

static void set_activations(om_probe *probe, const om_str *names, size_t count) {
    om_attr *attr = om_node_set_attr(probe->node, "activations", OM_ATTR_STRINGS);
    attr->strings = names;
    attr->count = count;
    probe->attr = attr;
}

static void check_activation_count(om_probe *probe) {
    om_op op = (om_op)probe->node->op;
    size_t each = op == OM_OP_LSTM ? 3 : op == OM_OP_GRU ? 2 : 1, count = probe->attr->count;
    bool both_ways = om_str_is(om_attr_string(probe->node, "direction", ""), "bidirectional");
    size_t wanted = both_ways ? 2 * each : each;
    // RNN's own default has two, whatever the direction.
    if (count == wanted || count == (op == OM_OP_RNN ? 2 : 0))
        return;
    om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE, .grade = OM_INFERRED};
    if (count == each)
        finding.repair = "use the same activations in both directions";
    if (!count) {
        om_drop_attribute(probe, "activations", OM_EXACT, "has an empty list as its activations");
    } else if (om_breach(probe, finding, "names %zu activation%s, and needs %zu", count,
                         om_plural(count), wanted)) {
        om_str *names = OM_ARRAY(probe->ctx, om_str, wanted);
        for (size_t i = 0; i < wanted; i++)
            names[i] = probe->attr->strings[i % each];
        set_activations(probe, names, wanted);
    }
}

void om_check_activations(om_probe *probe) {
    om_constraint choice = *probe->constraint;
    choice.words = "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu "
                   "Softsign Softplus ";
    // ONNX Runtime minds the case in RNN alone.
    bool is_refused = probe->node->op == OM_OP_RNN;
    for (size_t i = 0; i < probe->attr->count; i++)
        is_refused |= !om_find_word(choice.words, probe->attr->strings[i]).len;
    om_probe words = *probe;
    words.constraint = &choice;
    if (is_refused)
        om_check_choice(&words);
    probe->attr = om_node_attr(probe->node, "activations");
    check_activation_count(probe);
}

void om_check_odd(om_probe *probe) {
    if (probe->attr->i > 0 && probe->attr->i % 2 == 0)
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "has %s=%" PRId64 ", and ONNX Runtime takes only an odd number",
                  probe->constraint->attr, probe->attr->i);
}

void om_check_time_axis(om_probe *probe) {
    if (om_attr_int(probe->node, "batch_axis", 1) == om_attr_int(probe->node, "time_axis", 0))
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "has one axis as both its batch_axis and its time_axis");
}

// The later form, with inputs, gives `max` everywhere.
void om_check_clip_bounds(om_probe *probe) {
    double least = om_attr_float(probe->node, "min", 0),
           most = om_attr_float(probe->node, "max", INFINITY);
    om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE,
                          .repair = "set min to max, which is what every result then is"};
    if (least > most &&
        om_breach(probe, finding, "has min=%g, which is above its max=%g", least, most))
        om_node_set_attr(probe->node, "min", OM_ATTR_FLOAT)->f = (float)most;
}

// torchvision's -1 is ONNX's default: as many samples as the region calls for.
void om_check_sampling_ratio(om_probe *probe) {
    if (probe->attr->i < 0)
        om_drop_attribute(probe, "sampling_ratio", OM_INFERRED, "has a negative sampling_ratio");
}

void om_check_scan_lists(om_probe *probe) {
    static const char *const LISTS[] = {"directions", "scan_input_directions", "scan_input_axes",
                                        "scan_output_directions", "scan_output_axes"};
    const om_node *node = probe->node;
    int64_t inputs = om_attr_int(node, "num_scan_inputs", 0);
    if (inputs < 1 || inputs > node->input_count)
        return;
    int64_t outputs = node->output_count - (node->input_count - inputs);
    for (size_t i = 0; i < OM_COUNT(LISTS); i++) {
        bool is_of_outputs = strstr(LISTS[i], "output") != NULL;
        int64_t wanted = is_of_outputs ? outputs : inputs;
        if (om_node_attr(node, LISTS[i]) && om_list_length(node, LISTS[i]) != wanted)
            om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                      "has %" PRId64 " %s, but scans %" PRId64 " %s",
                      om_list_length(node, LISTS[i]), LISTS[i], wanted,
                      is_of_outputs ? "outputs" : "inputs");
    }
}

void om_check_optional(om_probe *probe) {
    if (!om_node_input(probe->node, 0) && !om_node_attr(probe->node, "type"))
        om_breach(probe, (om_finding){.code = OM_CODE_MISSING_ATTRIBUTE},
                  "has neither an input nor a type");
}

void om_check_attention_cache(om_probe *probe) {
    om_node *node = probe->node;
    om_finding finding = {.code = OM_CODE_OPERAND_COUNT};
    if (!om_node_input(node, 4) != !om_node_input(node, 5))
        om_breach(probe, finding, "has only one of past_key and past_value");
    else if (om_node_input(node, 4) && om_node_input(node, 6))
        om_breach(probe, finding, "has both a past and nonpad_kv_seqlen, and may have only one");
}

// Some kernels count their inputs, and then read one that is not there.
void om_check_last_input(om_probe *probe) {
    om_node *node = probe->node;
    om_finding finding = {.code = OM_CODE_OPERAND_COUNT, .repair = "remove the empty name"};
    if (!node->inputs[node->input_count - 1] &&
        om_breach(probe, finding, "has an empty name as its last input")) {
        node->input_count--;
        om_touch_node(node);
    }
}

// onnx.checker writes the node out, and forgets the default.
void om_check_stated_axes(om_probe *probe) {
    om_finding finding = {.code = OM_CODE_MISSING_ATTRIBUTE, .repair = "state the default axes"};
    if (probe->node->schema->since >= 13 && !om_node_attr(probe->node, "axes") &&
        om_breach(probe, finding, "has no axes, which onnx.checker cannot do without"))
        om_node_set_ints(probe->node, "axes", (const int64_t[]){0, 2, 3}, 3);
}
