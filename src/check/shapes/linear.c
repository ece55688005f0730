// Matrix products and their kin.
#include "check/shapes/rule.h"

static void need_inner(om_infer *at, unsigned fails, om_dim columns, om_dim rows) {
    om_need_equal(at, fails, columns, "columns in its first matrix", rows, "rows in its second");
}

void om_rule_mat_mul(om_infer *at) {
    size_t second = at->node->op == OM_OP_QLinearMatMul ? 3 : 1;
    const om_shape *a = om_need_rank(at, OM_FAILS_ALL, 0, 1, OM_MAX_SHAPE_RANK);
    const om_shape *b = om_need_rank(at, OM_FAILS_ALL, second, 1, OM_MAX_SHAPE_RANK);
    if (!a || !b)
        return;
    need_inner(at, OM_FAILS_ALL, om_size(a, -1), om_size(b, b->rank > 1 ? -2 : 0));
    om_sizes sizes;
    om_copy_sizes(sizes, a);
    int rank = a->rank > 2 ? a->rank - 2 : 0;
    if (b->rank > 2)
        rank = om_need_broadcast(at, OM_FAILS_ALL, sizes, rank, b->dims, b->rank - 2);
    if (a->rank > 1)
        sizes[rank++] = om_size(a, -2);
    if (b->rank > 1)
        sizes[rank++] = om_size(b, -1);
    om_give(at, 0, rank, sizes);
}

// Since opset 29, A may have any axes before its last, and transA swaps the last two.
void om_rule_gemm(om_infer *at) {
    bool any_rank = om_since(at) >= 29;
    // ONNX Runtime's older kernel takes a list for A too, which its loader refuses if it can tell.
    bool list = om_in(at, 0) && om_in(at, 0)->rank == 1;
    const om_shape *a = om_need_rank(at, list ? OM_FAILS_LOAD : OM_FAILS_ALL, 0, any_rank ? 1 : 2,
                                     any_rank ? OM_MAX_SHAPE_RANK : 2);
    const om_shape *b = om_need_rank(at, OM_FAILS_ALL, 1, 2, 2);
    if (!a && (any_rank || at->refused))
        return;
    om_sizes sizes = {0};
    int rank = a ? om_copy_sizes(sizes, a) : 2;
    if (rank > 1 && om_attr_int(at->node, "transA", 0)) {
        sizes[rank - 2] = om_size(a, -1);
        sizes[rank - 1] = om_size(a, -2);
    }
    bool flip_b = om_attr_int(at->node, "transB", 0);
    need_inner(at, om_since(at) < 13 ? OM_FAILS_RUN : OM_FAILS_NEW_ALL, sizes[rank - 1],
               om_size(b, flip_b));
    sizes[rank - 1] = om_size(b, !flip_b);
    size_t before = at->flaws.count;
    om_need_stretch(at, OM_FAILS_RUN, 2, rank, sizes);
    if (at->flaws.count != before)
        sizes[rank - 1] = NULL;
    om_give(at, 0, rank, sizes);
}

enum { LETTERS = 128 };

// What the terms of an Einsum equation have said so far.
typedef struct equation {
    om_dim sizes[LETTERS];
    int uses[LETTERS];
    om_sizes spread; // the axes under "..."
    int spread_rank;
} equation;

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static size_t count_letters(om_str term) {
    size_t letters = 0;
    for (size_t i = 0; i < term.len; i++)
        letters += is_letter(term.ptr[i]);
    return letters;
}

static bool read_term(om_infer *at, equation *known, om_str term, size_t index) {
    const om_shape *x = om_in(at, index);
    size_t letters = count_letters(term), dots = om_str_find(term, "...");
    if (!x)
        return false;
    if (dots == SIZE_MAX ? letters != (size_t)x->rank : letters > (size_t)x->rank) {
        om_refuse(at, OM_CODE_WRONG_RANK, OM_FAILS_ALL,
                  "'s term \"%.*s\" names %zu axes, but its input has shape %s", OM_S(term),
                  letters, om_sizes_text(at->ctx, x->rank, x->dims));
        return false;
    }
    int axis = 0, spread = x->rank - (int)letters;
    for (size_t i = 0; i < term.len; i++) {
        if (i == dots) {
            known->spread_rank = om_need_broadcast(at, OM_FAILS_RUN, known->spread,
                                                   known->spread_rank, x->dims + axis, spread);
            axis += spread;
        } else if (is_letter(term.ptr[i])) {
            int letter = (unsigned char)term.ptr[i];
            om_sizes size = {known->sizes[letter]};
            om_need_broadcast(at, OM_FAILS_RUN, size, known->uses[letter]++ > 0, x->dims + axis++,
                              1);
            // Loaders keep a letter's first size, even a -1 that a later one contradicts.
            om_dim first = known->sizes[letter];
            if (!(at->observer && om_dim_fixed(first) && first->number < 0))
                known->sizes[letter] = size[0];
        }
    }
    return true;
}

// Without an arrow, the result has the letters that occur once, in alphabetical order.
static void give_einsum(om_infer *at, const equation *known, om_str result, bool has_arrow) {
    om_sizes sizes;
    int rank = 0;
    size_t dots = has_arrow ? om_str_find(result, "...") : 0;
    if (count_letters(result) > OM_MAX_SHAPE_RANK)
        return;
    for (size_t i = 0; i < (has_arrow ? result.len : LETTERS); i++) {
        for (int j = 0; i == dots && j < known->spread_rank; j++)
            sizes[rank++] = known->spread[j];
        if (has_arrow ? is_letter(result.ptr[i]) : known->uses[i] == 1)
            sizes[rank++] = known->sizes[has_arrow ? (unsigned char)result.ptr[i] : i];
    }
    om_give(at, 0, rank, sizes);
}

void om_rule_einsum(om_infer *at) {
    om_str text = om_attr_string(at->node, "equation", "");
    size_t arrow = om_str_find(text, "->"), terms = 0;
    om_str left = om_str_slice(text, 0, arrow);
    om_str result = arrow == SIZE_MAX ? om_str_of("") : om_str_slice(text, arrow + 2, text.len);
    equation known = {0};
    bool all_read = true;
    for (size_t from = 0, to = 0; to <= left.len; to++) {
        if (to == left.len || left.ptr[to] == ',') {
            all_read &= read_term(at, &known, om_str_slice(left, from, to), terms++);
            from = to + 1;
        }
    }
    if (!om_need_equal(at, OM_FAILS_ALL, om_number(at, (int64_t)terms), "terms in its equation",
                       om_number(at, at->node->input_count), "inputs"))
        return;
    for (size_t i = 0; all_read && i < result.len; i++)
        if (is_letter(result.ptr[i]) && !known.uses[(unsigned char)result.ptr[i]])
            om_refuse(at, OM_CODE_BAD_AXIS, OM_FAILS_ALL,
                      "'s result has an axis %c, which no input has", result.ptr[i]);
    if (all_read)
        give_einsum(at, &known, result, arrow != SIZE_MAX);
    else if (arrow != SIZE_MAX && om_str_find(result, "...") == SIZE_MAX && !at->observer &&
             count_letters(result) <= OM_MAX_SHAPE_RANK)
        om_give_rank(at, 0, (int)count_letters(result));
}

void om_rule_det(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 2, OM_MAX_SHAPE_RANK);
    om_need_equal(at, OM_FAILS_ALL, om_size(x, -2), "rows", om_size(x, -1), "columns");
    if (x)
        om_give(at, 0, x->rank - 2, x->dims);
}

void om_rule_trilu(om_infer *at) {
    om_give_like(at, 0, om_need_rank(at, OM_FAILS_ALL, 0, 2, OM_MAX_SHAPE_RANK));
    om_need_single(at, OM_FAILS_RUN, 1);
}

void om_rule_grouped_mat_mul(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 2, 2);
    const om_shape *weights = om_need_rank(at, OM_FAILS_ALL, 1, 3, 3);
    const om_shape *groups = om_need_rank(at, OM_FAILS_ALL, 2, 2, 2);
    bool flip = om_attr_int(at->node, "transB", 0);
    need_inner(at, OM_FAILS_ALL, om_size(x, 1), om_size(weights, flip ? 2 : 1));
    om_dim rows = om_need_equal(at, OM_FAILS_ALL, om_size(x, 0), "rows", om_size(groups, 0),
                                "rows of group indices");
    om_give(at, 0, OM_SIZES(rows, om_size(groups, 1), om_size(weights, flip ? 1 : 2)));
}
