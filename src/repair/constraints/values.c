// The constraints that many operators share: choices, ranges, and lists that belong together.
#include "repair/constraints/constraint.h"

#include <ctype.h>
#include <inttypes.h>

// What PyTorch and TensorFlow call the same things.
static const struct {
    const char *foreign, *own;
} SYNONYMS[] = {{"bilinear", "linear"}, {"trilinear", "linear"},  {"bicubic", "cubic"},
                {"replicate", "edge"},  {"circular", "wrap"},     {"zeros", "constant"},
                {"same", "SAME_UPPER"}, {"reflection", "reflect"}};

// Takes what comes before the first `separator` off the front of `rest`.
static om_str take_until(om_str *rest, const char *separator) {
    size_t end = om_str_find(*rest, separator);
    om_str taken = om_str_slice(*rest, 0, end);
    *rest = om_str_slice(*rest, taken.len + 1, rest->len);
    return taken;
}

static bool same_but_for_case(om_str a, om_str b) {
    for (size_t i = 0; a.len == b.len && i < a.len; i++)
        if (tolower((unsigned char)a.ptr[i]) != tolower((unsigned char)b.ptr[i]))
            return false;
    return a.len == b.len;
}

om_str om_find_word(const char *words, om_str text) {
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
    // ONNX Runtime reads this one in any case.
    if (node->op == OM_OP_RoiAlign)
        return om_find_word("avg max ", attr->s).len > 0;
    return om_str_is(attr->name, "auto_pad") && !attr->s.len;
}

// Returns whether `text` is to become `*word`.
static bool corrects_word(om_probe *probe, om_str text, om_str *word) {
    const char *words = probe->constraint->words;
    *word = om_find_word(words, text);
    if (word->len && om_str_eq(*word, text))
        return false;
    for (size_t i = 0; i < OM_COUNT(SYNONYMS) && !word->len; i++)
        if (same_but_for_case(text, om_str_of(SYNONYMS[i].foreign)))
            *word = om_find_word(words, om_str_of(SYNONYMS[i].own));
    om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE, .grade = OM_INFERRED};
    if (word->len)
        finding.repair = om_format(probe->ctx, "write it as '%.*s'", OM_S(*word));
    else
        finding.note =
            om_format(probe->ctx, "the choices are: %.*s", (int)strlen(words) - 1, words);
    return om_breach(probe, finding, "has %s '%.*s', which %s does not know",
                     probe->constraint->attr, OM_S(text), probe->node->schema->name);
}

void om_check_choice(om_probe *probe) {
    const om_attr *attr = probe->attr;
    const char *name = probe->constraint->attr;
    om_str word, *corrected = NULL;
    if (attr->kind == OM_ATTR_STRING && !is_passed_over(probe->node, attr) &&
        corrects_word(probe, attr->s, &word))
        om_node_set_attr(probe->node, name, OM_ATTR_STRING)->s = word;
    size_t count = attr->kind == OM_ATTR_STRINGS ? attr->count : 0;
    for (size_t i = 0; i < count; i++) {
        if (!corrects_word(probe, attr->strings[i], &word))
            continue;
        corrected = corrected ? corrected : om_copy(probe->ctx, attr->strings, count, sizeof word);
        corrected[i] = word;
    }
    if (corrected) {
        om_attr *list = om_node_set_attr(probe->node, name, OM_ATTR_STRINGS);
        list->strings = corrected;
        list->count = count;
    }
}

void om_check_range(om_probe *probe) {
    const om_attr *attr = probe->attr;
    const om_constraint *range = probe->constraint;
    bool is_list = attr->kind == OM_ATTR_INTS, is_open = range->most == INT32_MAX;
    for (size_t i = 0; i < (is_list ? attr->count : attr->kind == OM_ATTR_INT); i++) {
        int64_t number = is_list ? attr->ints[i] : attr->i;
        if (number >= range->least && (is_open || number <= range->most))
            continue;
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE}, "has %s, which must be %s",
                  is_list ? om_format(probe->ctx, "%" PRId64 " in its %s", number, range->attr)
                          : om_format(probe->ctx, "%s=%" PRId64, range->attr, number),
                  is_open ? om_format(probe->ctx, "at least %d", range->least)
                          : om_format(probe->ctx, "from %d to %d", range->least, range->most));
        return;
    }
}

static void set_flag(om_probe *probe, int meant) {
    const char *name = probe->constraint->attr;
    om_finding finding = {.code = OM_CODE_ATTRIBUTE_VALUE,
                          .repair = om_format(probe->ctx, "set it to %d", meant),
                          .grade = OM_GUESS};
    if (om_breach(probe, finding, "has %s=%" PRId64 ", which must be 0 or 1", name, probe->attr->i))
        om_node_set_attr(probe->node, name, OM_ATTR_INT)->i = meant;
}

void om_check_flag(om_probe *probe) {
    if (probe->attr->kind == OM_ATTR_INT && probe->attr->i != 0 && probe->attr->i != 1)
        set_flag(probe, probe->constraint->most);
}

// Any number but 0 means yes, though some readers look at its lower half alone.
void om_check_truth(om_probe *probe) {
    if (probe->attr->i && !(uint32_t)probe->attr->i)
        set_flag(probe, 1);
}

void om_check_positive(om_probe *probe) {
    const char *name = probe->constraint->attr;
    double number = om_attr_float(probe->node, name, 1);
    bool allows_zero = probe->constraint->least < 0;
    if (number < 0 || (number == 0 && !allows_zero))
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "has %s=%g, which must be %s 0", name, number,
                  allows_zero ? "at least" : "above");
}

// The type that a node is to compute in.
void om_check_float_type(om_probe *probe) {
    const om_node *node = probe->node;
    const char *name = probe->constraint->attr;
    int64_t type = om_attr_int(node, name, OM_FLOAT);
    bool is_unread =
        (node->op == OM_OP_LayerNormalization && node->output_count == 1) ||
        (node->op == OM_OP_Attention && node->schema->since < 25) ||
        ((node->op == OM_OP_QuantizeLinear || node->op == OM_OP_Attention) && type == 0);
    if (!is_unread && type != OM_FLOAT && type != OM_FLOAT16 && type != OM_DOUBLE &&
        type != OM_BFLOAT16)
        om_drop_attribute(
            probe, name, OM_GUESS,
            om_format(probe->ctx, "has %s=%" PRId64 ", which names no float type", name, type));
}

int64_t om_list_length(const om_node *node, const char *name) {
    const om_attr *attr = om_node_attr(node, name);
    if (!attr)
        return 0;
    if (attr->kind == OM_ATTR_TENSOR)
        return attr->t ? om_tensor_count(attr->t) : 0;
    return attr->kind >= OM_ATTR_FLOATS && attr->kind <= OM_ATTR_STRINGS ? (int64_t)attr->count : 1;
}

// These are optional by the schema, and yet have no default.
void om_check_present(om_probe *probe) {
    for (om_str rest = om_str_of(probe->constraint->words); rest.len;) {
        const char *name = om_cstr(probe->ctx, take_until(&rest, " "));
        if (!om_list_length(probe->node, name))
            om_breach(probe, (om_finding){.code = OM_CODE_MISSING_ATTRIBUTE},
                      om_node_attr(probe->node, name) ? "has an empty list as its %s"
                                                      : "lacks its attribute %s",
                      name);
    }
}

void om_check_one_of(om_probe *probe) {
    om_text choices = {.ctx = probe->ctx};
    const char *found = NULL;
    for (om_str rest = om_str_of(probe->constraint->words); rest.len;) {
        const char *name = om_cstr(probe->ctx, take_until(&rest, " "));
        if (om_schema_attr(probe->node->schema, om_str_of(name)))
            om_text_printf(&choices, "%s%s", choices.len ? ", " : "", name);
        bool is_filled = om_list_length(probe->node, name) > 0;
        if (is_filled && found)
            om_breach(probe, (om_finding){.code = OM_CODE_CONFLICTING_ATTRIBUTES},
                      "has both %s and %s, and may have only one", found, name);
        else if (is_filled)
            found = name;
        else if (probe->constraint->judge == OM_JUDGE_LOADERS && om_node_attr(probe->node, name))
            om_drop_attribute(probe, name, OM_EXACT,
                              om_format(probe->ctx, "has an empty list as its %s", name));
    }
    if (!found && probe->constraint->least)
        om_breach(probe, (om_finding){.code = OM_CODE_MISSING_ATTRIBUTE},
                  "needs one of the attributes %s", om_text_cstr(&choices));
}

// The first of the names that the node has entries for, or else the last.
static const char *whichever(const om_probe *probe, om_str names) {
    const char *name;
    do
        name = om_cstr(probe->ctx, take_until(&names, "|"));
    while (names.len && !om_list_length(probe->node, name));
    return name;
}

void om_check_lengths(om_probe *probe) {
    om_str rest = om_str_of(probe->constraint->words);
    const char *first = whichever(probe, take_until(&rest, " "));
    int64_t wanted = om_list_length(probe->node, first);
    while (rest.len) {
        om_str names = take_until(&rest, " ");
        bool is_optional = om_str_ends(names, "?");
        const char *name = whichever(probe, om_str_slice(names, 0, names.len - is_optional));
        int64_t length = om_list_length(probe->node, name);
        if (length == wanted || (is_optional && !om_node_attr(probe->node, name)))
            continue;
        om_breach(probe, (om_finding){.code = OM_CODE_ATTRIBUTE_VALUE},
                  "has %" PRId64 " %s in %s, but %" PRId64 " in %s", wanted,
                  wanted == 1 ? "entry" : "entries", first, length, name);
        return;
    }
}
