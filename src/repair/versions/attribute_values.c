// Attributes of the right kind whose values no runtime takes.
#include "repair/versions/versions.h"

#include <ctype.h>

// A string attribute that names one of a few choices.
typedef struct choice_list {
    om_op op; // OM_OP_OTHER for all that have the attribute
    const char *attr;
    const char *words; // each followed by a space
} choice_list;

static const choice_list CHOICES[] = {
    {OM_OP_OTHER, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID "},
    {OM_OP_BitShift, "direction", "LEFT RIGHT "},
    {OM_OP_DepthToSpace, "mode", "DCR CRD "},
    {OM_OP_GRU, "direction", "forward reverse bidirectional "},
    {OM_OP_Gelu, "approximate", "none tanh "},
    {OM_OP_GridSample, "mode", "linear nearest cubic bilinear bicubic "},
    {OM_OP_GridSample, "padding_mode", "zeros border reflection "},
    {OM_OP_LSTM, "direction", "forward reverse bidirectional "},
    {OM_OP_Pad, "mode", "constant reflect edge wrap "},
    {OM_OP_RNN, "direction", "forward reverse bidirectional "},
    {OM_OP_Resize, "coordinate_transformation_mode",
     "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
     "tf_crop_and_resize tf_half_pixel_for_nn "},
    {OM_OP_Resize, "keep_aspect_ratio_policy", "stretch not_larger not_smaller "},
    {OM_OP_Resize, "mode", "nearest linear cubic "},
    {OM_OP_Resize, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil "},
    {OM_OP_Upsample, "mode", "nearest linear "},
};

// What PyTorch and TensorFlow call the same things.
static const struct {
    const char *foreign, *own;
} SYNONYMS[] = {{"bilinear", "linear"}, {"trilinear", "linear"},  {"bicubic", "cubic"},
                {"replicate", "edge"},  {"circular", "wrap"},     {"zeros", "constant"},
                {"same", "SAME_UPPER"}, {"reflection", "reflect"}};

// An int attribute that numbers a few choices.
static const struct {
    om_op op;
    unsigned rejected_by;
    const char *attr;
    int64_t least, most;
} RANGES[] = {
    {OM_OP_Attention, OM_BY_ORT, "qk_matmul_output_mode", 0, 3},
    {OM_OP_Cast, OM_BY_CHECKER, "to", OM_FLOAT, OM_ELEM_COUNT - 1},
    {OM_OP_Mod, OM_BY_ORT, "fmod", 0, 1},
    {OM_OP_NonMaxSuppression, OM_BY_ORT, "center_point_box", 0, 1},
};

static bool same_but_for_case(om_str a, om_str b) {
    for (size_t i = 0; a.len == b.len && i < a.len; i++)
        if (tolower((unsigned char)a.ptr[i]) != tolower((unsigned char)b.ptr[i]))
            return false;
    return a.len == b.len;
}

// The listed word that `text` is, in any case; else an empty one.
static om_str find_word(const char *words, om_str text) {
    for (const char *end; (end = strchr(words, ' ')); words = end + 1) {
        om_str word = {words, (size_t)(end - words)};
        if (same_but_for_case(word, text))
            return word;
    }
    return (om_str){0};
}

static bool is_passed_over(const om_node *node, const om_attr *attr) {
    if (om_str_is(attr->name, "nearest_mode"))
        return !attr->s.len || !om_str_is(om_attr_string(node, "mode", "nearest"), "nearest");
    if (node->op == OM_OP_Upsample)
        return node->schema->since == 1;
    return !attr->s.len && om_str_is(attr->name, "auto_pad");
}

static void mend_choice(om_versions *v, om_node *node, const om_attr *attr,
                        const choice_list *list) {
    om_str word = find_word(list->words, attr->s);
    if ((word.len && om_str_eq(word, attr->s)) || is_passed_over(node, attr))
        return;
    for (size_t i = 0; i < OM_COUNT(SYNONYMS) && !word.len; i++)
        if (same_but_for_case(attr->s, om_str_of(SYNONYMS[i].foreign)))
            word = find_word(list->words, om_str_of(SYNONYMS[i].own));
    om_finding finding = {
        .code = OM_CODE_ATTRIBUTE_VALUE,
        .node = node,
        .rejected_by = node->op == OM_OP_Gelu ? OM_BY_RUN : OM_BY_ORT,
        .message = om_format(v->ctx, "%s has %s '%.*s', which %s does not know",
                             om_node_label(node), list->attr, OM_S(attr->s), node->schema->name),
        .repair = word.len ? om_format(v->ctx, "write it as '%.*s'", OM_S(word)) : NULL,
        .grade = OM_INFERRED,
        .kind = om_format(v->ctx, "%s %.*s", list->attr, OM_S(attr->s)),
        .note = word.len ? NULL
                         : om_format(v->ctx, "the choices are: %.*s", (int)strlen(list->words) - 1,
                                     list->words)};
    if (om_finding_add(v->findings, finding)->fixed)
        om_node_set_attr(node, list->attr, OM_ATTR_STRING)->s = word;
}

static void drop_rival(om_versions *v, om_node *node, const char *name, const char *rival,
                       unsigned by, om_grade grade) {
    om_finding finding = {.code = OM_CODE_CONFLICTING_ATTRIBUTES,
                          .node = node,
                          .rejected_by = by,
                          .message =
                              om_format(v->ctx, "%s has both %s and %s, and may have only one",
                                        om_node_label(node), rival, name),
                          .repair = om_format(v->ctx, "remove %s, and go by %s", name, rival),
                          .grade = grade};
    if (om_finding_add(v->findings, finding)->fixed)
        om_node_remove_attr(node, name);
}

static void mend_padding(om_versions *v, om_node *node) {
    const om_attr *pads = om_node_own_attr(node, "pads");
    om_str mode = om_attr_string(node, "auto_pad", "");
    if (!pads || pads->ref.len || !mode.len || om_str_is(mode, "NOTSET"))
        return;
    om_grade grade = om_str_is(mode, "VALID") ? OM_EXACT : OM_INFERRED;
    for (size_t i = 0; i < pads->count; i++)
        if (pads->ints[i])
            grade = OM_GUESS;
    drop_rival(v, node, "pads", "auto_pad",
               node->op == OM_OP_ConvTranspose ? OM_BY_BOTH : OM_BY_ORT, grade);
}

static void mend_split(om_versions *v, om_node *node) {
    if (node->schema->since < 18 || node->input_count < 2 || !om_node_own_attr(node, "num_outputs"))
        return;
    if (node->inputs[1]) {
        drop_rival(v, node, "num_outputs", "a split input", OM_BY_BOTH, OM_EXACT);
        return;
    }
    om_finding finding = {
        .code = OM_CODE_OPERAND_COUNT,
        .node = node,
        .rejected_by = OM_BY_ORT,
        .runtime_quirk = true,
        .message = om_format(v->ctx, "%s has num_outputs, and an empty name for its split input",
                             om_node_label(node)),
        .repair = "remove the empty name"};
    if (om_finding_add(v->findings, finding)->fixed) {
        node->input_count = 1;
        om_touch_node(node);
    }
}

// The lists of a convolution or a pool have an entry for each axis, or are left out.
static void mend_empty_list(om_versions *v, om_node *node, const om_attr *attr) {
    const om_attr_spec *spec = om_schema_attr(node->schema, attr->name);
    if (!spec || spec->required || !om_schema_attr(node->schema, om_str_of("kernel_shape")) ||
        (node->op == OM_OP_ConvTranspose && !om_str_is(attr->name, "pads")))
        return;
    om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE,
                          .node = node,
                          .rejected_by = OM_BY_BOTH,
                          .message = om_format(v->ctx, "%s has an empty list as its %s",
                                               om_node_label(node), spec->name),
                          .repair = "remove the attribute, so that its default applies"};
    if (om_finding_add(v->findings, finding)->fixed)
        om_node_remove_attr(node, spec->name);
}

static void mend_constant(om_versions *v, om_node *node) {
    // ONNX Runtime reads the first attribute alone.
    for (uint32_t i = node->attr_count; i-- > 1;)
        if (!om_node_has_refs(node) && om_schema_attr(node->schema, node->attrs[i].name))
            drop_rival(v, node, om_cstr(v->ctx, node->attrs[i].name),
                       om_cstr(v->ctx, node->attrs[0].name), OM_BY_CHECKER, OM_GUESS);
}

// Optional by the schema, but ONNX Runtime asks for it. The recurrent weights have it as a size.
static void supply_hidden_size(om_versions *v, om_node *node) {
    const om_value *weights = node->inputs[2];
    const om_tensor *tensor =
        weights->initializer ? weights->initializer : om_value_tensor(weights);
    int64_t size = tensor && tensor->rank == 3 ? tensor->dims[2] : -1;
    if (!tensor && weights->kind == OM_VALUE_INPUT && weights->decl && weights->decl->rank == 3 &&
        weights->decl->dims[2].has_size)
        size = weights->decl->dims[2].size;
    om_finding finding = {
        .code = OM_CODE_MISSING_ATTRIBUTE,
        .node = node,
        .rejected_by = OM_BY_ORT,
        .runtime_quirk = true,
        .message = om_format(v->ctx, "%s has no hidden_size", om_node_label(node)),
        .repair = size > 0 ? "take it from the shape of the recurrent weights" : NULL};
    if (om_finding_add(v->findings, finding)->fixed)
        om_node_set_attr(node, "hidden_size", OM_ATTR_INT)->i = size;
}

static void mend_saturation(om_versions *v, om_node *node) {
    int64_t to = om_attr_int(node, "to", OM_FLOAT8E4M3FN);
    if (om_attr_int(node, "saturate", 1) || (to >= OM_FLOAT8E4M3FN && to <= OM_FLOAT8E5M2FNUZ) ||
        to >= OM_FLOAT4E2M1)
        return;
    om_finding finding = {
        .code = OM_CODE_ATTRIBUTE_VALUE,
        .node = node,
        .rejected_by = OM_BY_ORT,
        .runtime_quirk = true,
        .message = om_format(v->ctx, "%s has saturate=0, which is only for casts to 8-bit floats",
                             om_node_label(node)),
        .repair = "remove saturate"};
    if (om_finding_add(v->findings, finding)->fixed)
        om_node_remove_attr(node, "saturate");
}

static void check_range(om_versions *v, const om_node *node, const om_attr *attr) {
    for (size_t i = 0; i < OM_COUNT(RANGES); i++) {
        if (RANGES[i].op != node->op || (attr->i >= RANGES[i].least && attr->i <= RANGES[i].most) ||
            !om_str_is(attr->name, RANGES[i].attr))
            continue;
        om_finding finding = {
            .code = OM_CODE_ATTRIBUTE_VALUE,
            .node = node,
            .rejected_by = RANGES[i].rejected_by,
            .message = om_format(v->ctx, "%s has %s=%lld, which must be from %lld to %lld",
                                 om_node_label(node), RANGES[i].attr, (long long)attr->i,
                                 (long long)RANGES[i].least, (long long)RANGES[i].most),
            .kind = RANGES[i].attr};
        om_finding_add(v->findings, finding);
    }
}

static void mend_string(om_versions *v, om_node *node, const om_attr *attr) {
    for (const choice_list *list = CHOICES; list < CHOICES + OM_COUNT(CHOICES); list++)
        if ((!list->op || list->op == node->op) && om_str_is(attr->name, list->attr))
            mend_choice(v, node, attr, list);
}

void om_mend_attribute_values(om_versions *v, om_node *node) {
    for (uint32_t i = node->op ? node->attr_count : 0; i-- > 0;) {
        const om_attr *attr = &node->attrs[i];
        if (attr->kind == OM_ATTR_STRING && !attr->ref.len)
            mend_string(v, node, attr);
        else if (attr->kind == OM_ATTR_INT && !attr->ref.len)
            check_range(v, node, attr);
        else if (attr->kind == OM_ATTR_INTS && !attr->count && !attr->ref.len)
            mend_empty_list(v, node, attr);
    }
    switch (node->op) {
    case OM_OP_Cast:
        if (node->attr_count > 1)
            mend_saturation(v, node);
        break;
    case OM_OP_Constant:
        mend_constant(v, node);
        break;
    case OM_OP_Conv:
    case OM_OP_ConvInteger:
    case OM_OP_ConvTranspose:
    case OM_OP_QLinearConv:
        mend_padding(v, node);
        break;
    case OM_OP_GRU:
    case OM_OP_LSTM:
    case OM_OP_RNN:
        if (!om_node_own_attr(node, "hidden_size"))
            supply_hidden_size(v, node);
        break;
    case OM_OP_Split:
        mend_split(v, node);
        break;
    default:
        break;
    }
}
