#include "repair/types/size_text.h"

#include "repair/types/engine.h"
#include "run/source.h"

#include <ctype.h>

// A range of the source line.
typedef struct span {
    om_str line;
    size_t start, end;
} span;

static char char_before(span s) {
    while (s.start > 0 && s.line.ptr[s.start - 1] == ' ')
        s.start--;
    return s.start ? s.line.ptr[s.start - 1] : (char)0;
}

static char char_after(span s) {
    while (s.end < s.line.len && s.line.ptr[s.end] == ' ')
        s.end++;
    return s.end < s.line.len ? s.line.ptr[s.end] : (char)0;
}

// Takes in the next such character on the left or right, if only spaces lie between.
static bool take_left(span *s, char wanted) {
    if (char_before(*s) != wanted)
        return false;
    while (s->line.ptr[--s->start] != wanted) {
    }
    return true;
}

static bool take_right(span *s, char wanted) {
    if (char_after(*s) != wanted)
        return false;
    while (s->line.ptr[s->end++] != wanted) {
    }
    return true;
}

static bool is_name_char(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

// TorchScript underlines from the first token to the last, so the parentheses around those may lie
// outside; and of a call it underlines only the function's name.
static bool complete(span *s) {
    if (s->end < s->line.len && s->line.ptr[s->end] == '(')
        s->end++;
    long depth = 0;
    for (size_t at = s->start; at < s->end || depth > 0; at++) {
        if (at >= s->line.len)
            return false;
        depth += (s->line.ptr[at] == '(') - (s->line.ptr[at] == ')');
        if (at >= s->end)
            s->end = at + 1;
        if (depth < 0 && !take_left(s, '('))
            return false;
        depth = depth < 0 ? 0 : depth;
    }
    return true;
}

static bool is_operator(char c) {
    return c && strchr("+-*/%", c);
}

om_evidence om_read_int_call(const om_node *node) {
    om_source source = om_node_source(node);
    span s = {source.excerpt, source.column, source.column + source.width};
    if (!source.width || !complete(&s))
        return OM_NO_EVIDENCE;
    for (span outer = s; take_left(&outer, '(') && take_right(&outer, ')'); s = outer) {
        size_t name = outer.start;
        while (name > 0 && is_name_char(s.line.ptr[name - 1]))
            name--;
        if (name < outer.start)
            return om_str_is(om_str_slice(s.line, name, outer.start), "int") ? OM_WAS_CUT
                                                                             : OM_WAS_NOT_CUT;
    }
    // An expression that stands alone goes into a variable, which int() may take later.
    return is_operator(char_before(s)) || is_operator(char_after(s)) ? OM_WAS_NOT_CUT
                                                                     : OM_NO_EVIDENCE;
}

static const struct {
    const char *sign;
    int precedence;
} INFIX[OM_OP_COUNT] = {
    [OM_OP_Add] = {"+", 1}, [OM_OP_Sub] = {"-", 1}, [OM_OP_Mul] = {"*", 2},
    [OM_OP_Div] = {"/", 2}, [OM_OP_Mod] = {"%", 2}, [OM_OP_Pow] = {"**", 3},
};

typedef struct writer {
    om_text text;
    const om_value *focus;
    bool cut_focus;
    const om_value *named[6];
} writer;

// A letter for a value that is not spelled out, the same one each time.
static void write_letter(writer *w, const om_value *value) {
    static const char LETTERS[] = "nmkpqr";
    size_t i = 0;
    while (i + 1 < OM_COUNT(w->named) && w->named[i] && w->named[i] != value)
        i++;
    w->named[i] = value;
    om_text_printf(&w->text, "%c", LETTERS[i]);
}

static bool write_number(writer *w, const om_value *value) {
    const om_tensor *tensor = om_value_tensor(value);
    om_numbers numbers;
    if (!tensor || !om_tensor_read(w->text.ctx, tensor, 1, &numbers) || numbers.count != 1)
        return false;
    om_text_printf(&w->text, "%g", numbers.reals[0]);
    return true;
}

static bool write_dimension(writer *w, const om_node *gather) {
    const om_node *shape = gather->inputs[0]->producer;
    if (gather->op != OM_OP_Gather || !shape || shape->op != OM_OP_Shape ||
        !om_value_tensor(gather->inputs[1]) || shape->inputs[0]->producer)
        return false;
    om_text_printf(&w->text, "%.*s.shape[", OM_S(shape->inputs[0]->name));
    write_number(w, gather->inputs[1]);
    om_text_printf(&w->text, "]");
    return true;
}

static void write_value(writer *w, const om_value *value, int depth, int precedence);

static void write_bare(writer *w, const om_value *value, int depth, int precedence) {
    const om_node *node = value->producer;
    if (write_number(w, value))
        return;
    bool has_operands = node && node->schema && om_node_input(node, 0) && !node->has_graphs;
    if (has_operands && write_dimension(w, node))
        return;
    if (!has_operands || !depth || om_type_kind(value->type) != OM_KIND_FLOATING) {
        write_letter(w, value);
    } else if (node->op == OM_OP_Cast || om_node_is(node, OM_MOVES)) {
        write_value(w, node->inputs[0], depth - 1, precedence);
    } else if (node->op == OM_OP_Neg) {
        om_text_printf(&w->text, "-");
        write_value(w, node->inputs[0], depth - 1, INFIX[OM_OP_Mul].precedence + 1);
    } else if (INFIX[node->op].sign) {
        int own = INFIX[node->op].precedence;
        om_text_printf(&w->text, "%s", own < precedence ? "(" : "");
        write_value(w, node->inputs[0], depth - 1, own);
        om_text_printf(&w->text, " %s ", INFIX[node->op].sign);
        write_value(w, node->inputs[1], depth - 1, own + 1);
        om_text_printf(&w->text, "%s", own < precedence ? ")" : "");
    } else {
        for (size_t i = 0; i < node->op_type.len; i++)
            om_text_printf(&w->text, "%c", tolower((unsigned char)node->op_type.ptr[i]));
        om_text_printf(&w->text, "(");
        write_value(w, node->inputs[0], depth - 1, 0);
        om_text_printf(&w->text, node->input_count > 1 ? ", ...)" : ")");
    }
}

static void write_value(writer *w, const om_value *value, int depth, int precedence) {
    bool is_cut = value == w->focus ? w->cut_focus : value->meant && value->meant->is_cut;
    om_text_printf(&w->text, "%s", is_cut ? "int(" : "");
    write_bare(w, value, depth, is_cut ? 0 : precedence);
    om_text_printf(&w->text, "%s", is_cut ? ")" : "");
}

const char *om_size_text(om_ctx *ctx, const om_value *value, const om_value *focus,
                         bool cut_focus) {
    enum { DEPTH = 6 };
    writer w = {{.ctx = ctx}, .focus = focus, .cut_focus = cut_focus};
    if (value == focus)
        write_value(&w, value, DEPTH, 0);
    else
        write_bare(&w, value, DEPTH, 0);
    return om_text_cstr(&w.text);
}
