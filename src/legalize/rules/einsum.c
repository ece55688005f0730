// Einsum, with a plainer equation or as products.
#include "legalize/rules.h"

enum { LETTERS = 26, ELLIPSIS = '.', MOST_OPERANDS = 8 };

// Each axis has a label from 0 up.
typedef struct term {
    int rank;
    int labels[OM_MAX_SHAPE_RANK];
} term;

typedef struct equation {
    term operands[MOST_OPERANDS], result;
    int label_count;
    int by_letter[128]; // 1 + the label; the axes of an ellipsis count from its end, and from 0
    int uses[LETTERS];
} equation;

static bool add_axis(equation *e, term *t, int letter) {
    if (t->rank == OM_MAX_SHAPE_RANK || (!e->by_letter[letter] && e->label_count == LETTERS))
        return false;
    if (!e->by_letter[letter])
        e->by_letter[letter] = ++e->label_count;
    t->labels[t->rank++] = e->by_letter[letter] - 1;
    e->uses[e->by_letter[letter] - 1]++;
    return true;
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// An ellipsis stands for `hidden` axes.
static bool read_term(equation *e, term *t, om_str text, int hidden) {
    for (size_t i = 0; i < text.len; i++) {
        if (is_letter(text.ptr[i]) && !add_axis(e, t, text.ptr[i]))
            return false;
        while (text.ptr[i] == ELLIPSIS && hidden > 0)
            if (!add_axis(e, t, --hidden))
                return false;
    }
    return true;
}

static bool read_equation(om_builder *b, equation *e) {
    om_str text = om_attr_string(b->node, "equation", "");
    size_t at = 0;
    int most_hidden = 0;
    if (b->node->input_count > MOST_OPERANDS)
        return false;
    for (uint32_t i = 0; i < b->node->input_count; i++) {
        size_t start = at += i && at < text.len && text.ptr[at] == ',';
        int rank = om_known_rank(b, i), hidden = rank;
        for (; at < text.len && text.ptr[at] != ',' && text.ptr[at] != '-'; at++)
            hidden -= is_letter(text.ptr[at]);
        most_hidden = hidden > most_hidden ? hidden : most_hidden;
        if (!read_term(e, &e->operands[i], (om_str){text.ptr + start, at - start}, hidden) ||
            e->operands[i].rank != rank)
            return false;
    }
    if (at < text.len)
        return read_term(e, &e->result, (om_str){text.ptr + at, text.len - at}, most_hidden);
    bool fits = read_term(e, &e->result, om_str_of("..."), most_hidden);
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (e->by_letter[letter] && e->uses[e->by_letter[letter] - 1] == 1)
            fits = fits && add_axis(e, &e->result, letter);
    return fits;
}

static int axis_of(const term *t, int label) {
    for (int axis = 0; axis < t->rank; axis++)
        if (t->labels[axis] == label)
            return axis;
    return -1;
}

// Where a label is repeated, all but its first axis go.
static om_value *diagonal_of(om_builder *b, om_value *x, term *t) {
    for (int axis = t->rank; axis-- > 0;) {
        int first = axis_of(t, t->labels[axis]);
        if (first == axis)
            continue;
        om_value *places = om_iota(b, om_size_of(b, x, axis));
        om_value *is_kept = OM_MAKE(b, "Equal", om_trailing_ones(b, places, t->rank - 1 - first),
                                    om_trailing_ones(b, places, t->rank - 1 - axis));
        x = OM_MAKE(b, "Where", is_kept, x, om_like(b, 0, x));
        x = om_with_int(OM_MAKE(b, "ReduceSum", x, OM_INTS(b, axis)), "keepdims", 0);
        t->rank--;
        memmove(t->labels + axis, t->labels + axis + 1,
                (size_t)(t->rank - axis) * sizeof *t->labels);
    }
    return x;
}

static om_value *plain_equation(om_builder *b, om_value *x) {
    (void)x;
    equation e = {0};
    om_text text = {.ctx = b->ctx};
    if (!read_equation(b, &e))
        return NULL;
    for (uint32_t i = 0; i < b->node->input_count; i++)
        om_node_set_input(b->node, i, diagonal_of(b, b->node->inputs[i], &e.operands[i]));
    for (uint32_t i = 0; i <= b->node->input_count; i++) {
        bool is_result = i == b->node->input_count;
        const term *t = is_result ? &e.result : &e.operands[i];
        om_text_printf(&text, "%s", is_result ? "->" : i ? "," : "");
        for (int axis = 0; axis < t->rank; axis++)
            om_text_printf(&text, "%c", 'a' + t->labels[axis]);
    }
    om_set_string(b->node, "equation", om_text_cstr(&text));
    return b->node->outputs[0];
}

// Gives `x` the axes of `to`, with a size of 1 for those that it lacks. It has no others.
static om_value *aligned(om_builder *b, om_value *x, const term *from, const term *to) {
    int64_t order[OM_MAX_SHAPE_RANK], added[OM_MAX_SHAPE_RANK];
    size_t kept = 0, count = 0;
    bool moves = false;
    for (int axis = 0; axis < to->rank; axis++) {
        int own = axis_of(from, to->labels[axis]);
        moves |= own >= 0 && (size_t)own != kept;
        if (own >= 0)
            order[kept++] = own;
        else
            added[count++] = axis;
    }
    x = moves ? om_transpose(b, x, order, kept) : x;
    return count ? OM_MAKE(b, "Unsqueeze", x, om_ints(b, added, count)) : x;
}

static term with_last(term t, int first, int second) {
    term moved = {0};
    for (int axis = 0; axis < t.rank; axis++)
        if (t.labels[axis] != first && t.labels[axis] != second)
            moved.labels[moved.rank++] = t.labels[axis];
    moved.labels[moved.rank++] = first;
    moved.labels[moved.rank++] = second;
    return moved;
}

// The last label of `t` that `other` lacks, or else `spare`.
static int own_label(const term *t, const term *other, int spare) {
    for (int axis = t->rank; axis-- > 0;)
        if (axis_of(other, t->labels[axis]) < 0)
            return t->labels[axis];
    return spare;
}

// Sums over `inner` by MatMul, which never holds all the products at once. `all` gets the labels of
// what it returns.
static om_value *contract(om_builder *b, const equation *e, term *all, int inner) {
    const term *left = &e->operands[0], *right = &e->operands[1];
    int row = own_label(left, right, LETTERS), column = own_label(right, left, LETTERS + 1);
    term batch = with_last(with_last(*all, inner, row), row, column);
    batch.rank -= 3;
    *all = with_last(batch, row, column);
    term rows = with_last(batch, row, inner), columns = with_last(batch, inner, column);
    om_value *first = aligned(b, b->node->inputs[0], left, &rows);
    return OM_MAKE(b, "MatMul", first, aligned(b, b->node->inputs[1], right, &columns));
}

static om_value *products(om_builder *b, om_value *x, bool by_matmul) {
    equation e = {0};
    uint32_t count = b->node->input_count;
    if (!read_equation(b, &e) || e.label_count + 2 > OM_MAX_SHAPE_RANK)
        return NULL;
    term all = {0}, kept = {0};
    int inner = -1;
    for (int label = 0; label < e.label_count; label++) {
        int holders = axis_of(&e.result, label) >= 0;
        if (count == 2 && !holders && e.uses[label] == 2)
            inner = label;
        for (uint32_t i = 0; i < count; i++)
            holders += axis_of(&e.operands[i], label) >= 0;
        if (holders != e.uses[label])
            return om_obstruct(b, "it takes a diagonal");
        all.labels[all.rank++] = label;
    }
    if (by_matmul && inner < 0)
        return NULL;
    x = by_matmul ? contract(b, &e, &all, inner) : aligned(b, x, &e.operands[0], &all);
    for (uint32_t i = 1; !by_matmul && i < count; i++)
        x = OM_MAKE(b, "Mul", x, aligned(b, b->node->inputs[i], &e.operands[i], &all));
    int64_t summed[OM_MAX_SHAPE_RANK];
    size_t sums = 0;
    for (int axis = 0; axis < all.rank; axis++)
        if (axis_of(&e.result, all.labels[axis]) < 0)
            summed[sums++] = axis;
        else
            kept.labels[kept.rank++] = all.labels[axis];
    if (sums)
        x = om_with_int(OM_MAKE(b, "ReduceSum", x, om_ints(b, summed, sums)), "keepdims", 0);
    return aligned(b, x, &kept, &e.result);
}

static om_value *matrix_products(om_builder *b, om_value *x) {
    return products(b, x, true);
}

static om_value *summed_products(om_builder *b, om_value *x) {
    return products(b, x, false);
}

const om_rewrite om_einsum_rules[] = {
    OM_RULE(Einsum, plain_equation, "the same with another small letter for each axis"),
    OM_RULE(Einsum, matrix_products, "MatMul"),
    OM_RULE(Einsum, summed_products, "Mul and ReduceSum"),
    {0},
};
