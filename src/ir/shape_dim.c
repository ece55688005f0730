// Interning, and arithmetic on polynomials in a canonical form.
#include "ir/shape_dim.h"

// Bounds every walk over an expression.
enum { MAX_WEIGHT = 48 };

typedef struct polynomial {
    int64_t constant;
    int count;
    bool broken; // by overflow or size
    om_term terms[OM_MAX_TERMS];
} polynomial;

typedef union expr_room {
    om_expr expr;
    char bytes[sizeof(om_expr) + OM_MAX_TERMS * sizeof(om_term)];
} expr_room;

static void inherit(om_expr *expr, om_dim part) {
    if (!part)
        return;
    expr->weight += part->weight;
    if (part->newest_symbol > expr->newest_symbol)
        expr->newest_symbol = part->newest_symbol;
}

static om_str identity_of(const om_expr *expr) {
    size_t size = sizeof *expr + expr->term_count * sizeof(om_term);
    return (om_str){(const char *)expr + offsetof(om_expr, kind), size - offsetof(om_expr, kind)};
}

static om_dim intern(om_dims *dims, expr_room *room) {
    om_expr *draft = &room->expr;
    om_dim known = om_map_get(&dims->expressions, identity_of(draft));
    if (known)
        return known;
    draft->weight = 1;
    inherit(draft, draft->left);
    inherit(draft, draft->right);
    for (int i = 0; i < draft->term_count; i++)
        for (int j = 0; j < OM_MAX_FACTORS; j++)
            inherit(draft, draft->terms[i].factors[j]);
    if (draft->weight > MAX_WEIGHT)
        return NULL;
    om_expr *expr =
        om_copy(dims->ctx, draft, 1, sizeof *draft + draft->term_count * sizeof(om_term));
    expr->id = ++dims->last_id;
    om_expr_bound(expr);
    *om_map_slot(dims->ctx, &dims->expressions, identity_of(expr)) = expr;
    return expr;
}

om_dim om_dim_int(om_dims *dims, int64_t number) {
    bool small = number >= 0 && number < OM_SMALL_INTS;
    if (small && dims->small[number])
        return dims->small[number];
    om_dim dim = intern(dims, &(expr_room){{.kind = OM_DIM_INT, .number = number}});
    if (small)
        dims->small[number] = dim;
    return dim;
}

om_dim om_dim_real(om_dims *dims, double real) {
    if (real > -0x1p63 && real < 0x1p63 && (double)(int64_t)real == real)
        return om_dim_int(dims, (int64_t)real);
    return real == real ? intern(dims, &(expr_room){{.kind = OM_DIM_REAL, .real = real}}) : NULL;
}

bool om_dim_as_real(om_dim dim, double *real) {
    if (!dim || (dim->kind != OM_DIM_INT && dim->kind != OM_DIM_REAL))
        return false;
    *real = dim->kind == OM_DIM_INT ? (double)dim->number : dim->real;
    return true;
}

om_dim om_dim_symbol(om_dims *dims, const om_dim_source *source, om_dim below) {
    om_expr *expr = OM_NEW(dims->ctx, om_expr);
    expr->kind = OM_DIM_SYMBOL;
    expr->source = source;
    expr->left = om_dim_whole(below) ? below : NULL;
    expr->id = expr->newest_symbol = ++dims->last_id;
    expr->weight = 1;
    om_expr_bound(expr);
    return expr;
}

om_dim om_dim_pair(om_dims *dims, om_dim_kind kind, om_dim left, om_dim right) {
    if (!om_dim_whole(left) || !om_dim_whole(right))
        return NULL;
    return intern(dims, &(expr_room){{.kind = (uint16_t)kind, .left = left, .right = right}});
}

static int compare_factors(const om_term *a, const om_term *b) {
    for (int i = 0; i < OM_MAX_FACTORS; i++) {
        uint32_t x = a->factors[i] ? a->factors[i]->id : 0;
        uint32_t y = b->factors[i] ? b->factors[i]->id : 0;
        if (x != y)
            return x < y ? -1 : 1;
    }
    return 0;
}

static void add_term(polynomial *sum, om_term term) {
    if (!term.factors[0]) {
        sum->broken |= om_add_overflows(sum->constant, term.scale, &sum->constant);
        return;
    }
    int at = 0;
    while (at < sum->count && compare_factors(&sum->terms[at], &term) < 0)
        at++;
    om_term *place = sum->terms + at;
    if (at < sum->count && compare_factors(place, &term) == 0) {
        sum->broken |= om_add_overflows(place->scale, term.scale, &place->scale);
        if (place->scale == 0)
            memmove(place, place + 1, (size_t)(--sum->count - at) * sizeof term);
    } else if (term.scale != 0 && sum->count == OM_MAX_TERMS) {
        sum->broken = true;
    } else if (term.scale != 0) {
        memmove(place + 1, place, (size_t)(sum->count++ - at) * sizeof term);
        *place = term;
    }
}

// The terms of a whole number; the last is its constant.
static int terms_of(om_dim dim, om_term terms[OM_MAX_TERMS + 1]) {
    int count = dim->term_count;
    memcpy(terms, dim->terms, (size_t)count * sizeof *terms);
    if (dim->kind > OM_DIM_SUM)
        terms[count++] = (om_term){1, {dim}};
    terms[count++] = (om_term){.scale = dim->number};
    return count;
}

static void add_scaled(polynomial *sum, om_dim dim, int64_t scale) {
    om_term terms[OM_MAX_TERMS + 1];
    int count = terms_of(dim, terms);
    for (int i = 0; i < count; i++) {
        sum->broken |= om_mul_overflows(terms[i].scale, scale, &terms[i].scale);
        add_term(sum, terms[i]);
    }
}

static om_dim finish(om_dims *dims, const polynomial *sum) {
    if (sum->broken)
        return NULL;
    if (sum->count == 0)
        return om_dim_int(dims, sum->constant);
    const om_term *first = sum->terms;
    if (sum->count == 1 && sum->constant == 0 && first->scale == 1 && !first->factors[1])
        return first->factors[0];
    expr_room room = {.bytes = {0}};
    room.expr.kind = OM_DIM_SUM;
    room.expr.term_count = (uint16_t)sum->count;
    room.expr.number = sum->constant;
    memcpy(room.bytes + offsetof(om_expr, terms), first, (size_t)sum->count * sizeof *first);
    return intern(dims, &room);
}

static om_dim add_multiple(om_dims *dims, om_dim a, om_dim b, int64_t scale) {
    if (!om_dim_whole(a) || !om_dim_whole(b))
        return NULL;
    int64_t offset;
    if (om_dim_fixed(b) && !om_mul_overflows(b->number, scale, &offset))
        return om_dim_affine(dims, a, 1, offset);
    polynomial sum = {0};
    add_scaled(&sum, a, 1);
    add_scaled(&sum, b, scale);
    return finish(dims, &sum);
}

om_dim om_dim_add(om_dims *dims, om_dim a, om_dim b) {
    return add_multiple(dims, a, b, 1);
}

om_dim om_dim_sub(om_dims *dims, om_dim a, om_dim b) {
    return add_multiple(dims, a, b, -1);
}

om_dim om_dim_affine(om_dims *dims, om_dim a, int64_t scale, int64_t offset) {
    if (!om_dim_whole(a))
        return NULL;
    if (scale == 1 && offset == 0)
        return a;
    int64_t number;
    if (om_dim_fixed(a) && !om_mul_overflows(a->number, scale, &number) &&
        !om_add_overflows(number, offset, &number))
        return om_dim_int(dims, number);
    polynomial sum = {.constant = offset};
    add_scaled(&sum, a, scale);
    return finish(dims, &sum);
}

static bool multiply_terms(om_term *term, const om_term *by) {
    for (int i = 0; i < OM_MAX_FACTORS && by->factors[i]; i++) {
        int at = OM_MAX_FACTORS - 1;
        if (term->factors[at])
            return false;
        for (; at && (!term->factors[at - 1] || term->factors[at - 1]->id > by->factors[i]->id);
             at--)
            term->factors[at] = term->factors[at - 1];
        term->factors[at] = by->factors[i];
    }
    return !om_mul_overflows(term->scale, by->scale, &term->scale);
}

om_dim om_dim_mul(om_dims *dims, om_dim a, om_dim b) {
    if (!om_dim_whole(a) || !om_dim_whole(b))
        return NULL;
    if (om_dim_fixed(a) && om_dim_fixed(b)) {
        int64_t product;
        bool overflow = om_mul_overflows(a->number, b->number, &product);
        return overflow ? NULL : om_dim_int(dims, product);
    }
    if (om_dim_fixed(a) || om_dim_fixed(b))
        return om_dim_fixed(a) ? om_dim_affine(dims, b, a->number, 0)
                               : om_dim_affine(dims, a, b->number, 0);
    om_term left[OM_MAX_TERMS + 1], right[OM_MAX_TERMS + 1];
    int left_count = terms_of(a, left), right_count = terms_of(b, right);
    polynomial sum = {0};
    for (int i = 0; i < left_count; i++) {
        for (int j = 0; j < right_count; j++) {
            om_term term = left[i];
            if (!multiply_terms(&term, &right[j]))
                return NULL;
            add_term(&sum, term);
        }
    }
    return finish(dims, &sum);
}

om_dim om_dim_product(om_dims *dims, const om_dim *factors, int count) {
    om_dim product = om_dim_int(dims, 1);
    for (int i = 0; i < count; i++) {
        if (om_dim_is(factors[i], 0))
            return factors[i];
        product = om_dim_mul(dims, product, factors[i]);
    }
    return product;
}

static bool divide_terms(om_term *term, const om_term *by) {
    if (by->scale <= 0 || term->scale % by->scale != 0)
        return false;
    term->scale /= by->scale;
    for (int i = 0; i < OM_MAX_FACTORS && by->factors[i]; i++) {
        int at = 0;
        while (at < OM_MAX_FACTORS && term->factors[at] != by->factors[i])
            at++;
        if (at == OM_MAX_FACTORS)
            return false;
        for (; at < OM_MAX_FACTORS; at++)
            term->factors[at] = at + 1 < OM_MAX_FACTORS ? term->factors[at + 1] : NULL;
    }
    return true;
}

om_dim om_dim_exact_div(om_dims *dims, om_dim a, om_dim b) {
    if (!om_dim_whole(a) || !om_dim_whole(b) || om_dim_is(b, 0))
        return NULL;
    if (a == b)
        return om_dim_int(dims, 1);
    om_term terms[OM_MAX_TERMS + 1], divisor[OM_MAX_TERMS + 1];
    int count = terms_of(a, terms);
    terms_of(b, divisor);
    // Dividing by the divisor's first term gives the only candidate worth trying.
    polynomial sum = {0};
    for (int i = 0; i < count; i++)
        if (terms[i].scale != 0 && divide_terms(&terms[i], &divisor[0]))
            add_term(&sum, terms[i]);
    om_dim quotient = finish(dims, &sum);
    return om_dim_mul(dims, quotient, b) == a ? quotient : NULL;
}

int64_t om_common_divisor(int64_t a, int64_t b) {
    if (a == INT64_MIN || b == INT64_MIN)
        return 1;
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

int64_t om_dim_divisor(om_dim dim) {
    if (!om_dim_whole(dim) || dim->kind > OM_DIM_SUM)
        return 1;
    int64_t divisor = om_common_divisor(dim->number, 0);
    for (int i = 0; i < dim->term_count; i++)
        divisor = om_common_divisor(divisor, dim->terms[i].scale);
    return divisor;
}

// floor(rest / divisor), where no multiple of the divisor can be taken out of `rest`.
static om_dim divide_rest(om_dims *dims, const polynomial *rest, int64_t divisor) {
    if (rest->count == 0)
        return om_dim_int(dims, 0);
    om_dim inner = rest->terms[0].factors[0];
    int64_t both, offset;
    bool nested = rest->count == 1 && rest->terms[0].scale == 1 && !rest->terms[0].factors[1] &&
                  inner->kind == OM_DIM_QUOTIENT && om_dim_fixed(inner->right);
    if (nested && !om_mul_overflows(inner->right->number, divisor, &both) &&
        !om_mul_overflows(inner->right->number, rest->constant, &offset))
        return om_dim_floor_div(dims, om_dim_affine(dims, inner->left, 1, offset),
                                om_dim_int(dims, both));
    int64_t common = divisor;
    for (int i = 0; i < rest->count; i++)
        common = om_common_divisor(common, rest->terms[i].scale);
    polynomial reduced = *rest;
    reduced.constant /= common;
    for (int i = 0; i < rest->count; i++)
        reduced.terms[i].scale /= common;
    om_dim quotient = om_dim_pair(dims, OM_DIM_QUOTIENT, finish(dims, &reduced),
                                  om_dim_int(dims, divisor / common));
    return quotient && quotient->least == quotient->most ? om_dim_int(dims, quotient->least)
                                                         : quotient;
}

om_dim om_dim_floor_div(om_dims *dims, om_dim a, om_dim b) {
    if (!om_dim_whole(a) || !om_dim_whole(b) || b->least < 0 || b->most == 0)
        return NULL;
    if (!om_dim_fixed(b)) {
        om_dim exact = om_dim_exact_div(dims, a, b);
        return exact ? exact : om_dim_pair(dims, OM_DIM_QUOTIENT, a, b);
    }
    int64_t divisor = b->number, left_over = a->number % divisor;
    if (om_dim_fixed(a))
        return om_dim_int(dims, a->number / divisor - (left_over < 0));
    om_term terms[OM_MAX_TERMS + 1];
    int count = terms_of(a, terms);
    polynomial whole = {.constant = a->number / divisor - (left_over < 0)};
    polynomial rest = {.constant = left_over < 0 ? left_over + divisor : left_over};
    for (int i = 0; i + 1 < count; i++) {
        bool divides = terms[i].scale % divisor == 0;
        terms[i].scale /= divides ? divisor : 1;
        add_term(divides ? &whole : &rest, terms[i]);
    }
    return om_dim_add(dims, finish(dims, &whole), divide_rest(dims, &rest, divisor));
}

om_dim om_dim_ceil_div(om_dims *dims, om_dim a, om_dim b) {
    return om_dim_floor_div(dims, om_dim_add(dims, a, om_dim_affine(dims, b, 1, -1)), b);
}
