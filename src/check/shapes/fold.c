// Elementwise arithmetic on folded numbers, as the runtime would do it in each type. A size is
// taken to be small enough for int32, and for float to hold it exactly.
#include "check/shapes/rule.h"

#include <math.h>

static om_type input_type(const om_infer *at, size_t index) {
    const om_value *value = om_node_input(at->node, index);
    return value ? value->type : 0;
}

static om_dim flag(om_infer *at, bool truth) {
    return om_number(at, truth);
}

static om_dim negated(om_infer *at, om_dim truth) {
    return om_dim_affine(at->dims, truth, -1, 1);
}

static om_dim equal(om_infer *at, om_dim a, om_dim b) {
    om_truth truth = om_dim_equal(at->dims, a, b);
    return truth == OM_MAYBE ? om_dim_pair(at->dims, OM_DIM_EQUAL, a, b) : flag(at, truth);
}

static om_dim less(om_infer *at, om_dim a, om_dim b) {
    om_truth truth = om_dim_less(at->dims, a, b);
    return truth == OM_MAYBE ? om_dim_pair(at->dims, OM_DIM_LESS, a, b) : flag(at, truth);
}

// `number` if a value of the type holds it as it is, after rounding for float.
static om_dim held_as(om_infer *at, om_dim number, om_type type) {
    const om_elem_info *about = om_elem_about(om_type_elem(type));
    double real;
    if (!om_dim_as_real(number, &real))
        return about->bits >= 32 && about->is_signed ? number : NULL;
    if (type == OM_FLOAT || type == OM_DOUBLE) {
        if (type == OM_FLOAT && fabs(real) > 1e38)
            return NULL;
        return om_dim_real(at->dims, type == OM_FLOAT ? (float)real : real);
    }
    if (!om_dim_fixed(number) || about->kind == OM_KIND_OTHER || (real < 0 && !about->is_signed))
        return NULL;
    return about->digits >= 63 || fabs(real) < ldexp(1, about->digits) ? number : NULL;
}

static om_dim floor_of(om_infer *at, om_dim number) {
    if (!number || om_dim_whole(number))
        return number;
    if (number->kind == OM_DIM_REAL)
        return om_dim_real(at->dims, floor(number->real));
    return om_dim_floor_div(at->dims, number->left, number->right);
}

static om_dim ceil_of(om_infer *at, om_dim number) {
    if (!number || om_dim_whole(number))
        return number;
    if (number->kind == OM_DIM_REAL)
        return om_dim_real(at->dims, ceil(number->real));
    return om_dim_ceil_div(at->dims, number->left, number->right);
}

static om_dim truncated(om_infer *at, om_dim number) {
    if (number && number->kind == OM_DIM_REAL)
        return om_dim_real(at->dims, trunc(number->real));
    bool negative = number && number->kind == OM_DIM_RATIO && number->left->least < 0;
    return negative ? NULL : floor_of(at, number);
}

om_dim om_fold_cast(om_infer *at, om_dim number, om_elem elem) {
    if (elem == OM_BOOL)
        return number && number->least >= 0 && number->most <= 1
                   ? number
                   : negated(at, equal(at, number, om_number(at, 0)));
    return held_as(at, om_type_kind(elem) == OM_KIND_INTEGER ? truncated(at, number) : number,
                   elem);
}

static om_dim ratio(om_infer *at, om_dim a, om_dim b) {
    if (!om_dim_whole(b) || b->least < 0 || b->most == 0)
        return NULL;
    om_dim exact = om_dim_exact_div(at->dims, a, b);
    return exact ? exact : om_dim_pair(at->dims, OM_DIM_RATIO, a, b);
}

// A size times a fraction is exact in floats only for fractions such as 0.5 or 1.25.
static om_dim scaled(om_infer *at, om_dim size, double factor) {
    enum { DENOMINATOR = 64 };
    return ratio(at, om_dim_mul(at->dims, size, om_dim_real(at->dims, factor * DENOMINATOR)),
                 om_number(at, DENOMINATOR));
}

static om_dim combine(om_infer *at, om_op op, om_dim a, om_dim b) {
    if (op == OM_OP_Min || op == OM_OP_Max)
        return op == OM_OP_Min ? om_dim_min(at->dims, a, b) : om_dim_max(at->dims, a, b);
    if (om_dim_whole(a) && om_dim_whole(b))
        return op == OM_OP_Add   ? om_dim_add(at->dims, a, b)
               : op == OM_OP_Sub ? om_dim_sub(at->dims, a, b)
                                 : om_dim_mul(at->dims, a, b);
    double x = 0, y = 0;
    bool has_x = om_dim_as_real(a, &x), has_y = om_dim_as_real(b, &y);
    if (has_x && has_y)
        return om_dim_real(at->dims, op == OM_OP_Add ? x + y : op == OM_OP_Sub ? x - y : x * y);
    if (op == OM_OP_Mul && (has_x || has_y))
        return has_x ? scaled(at, b, x) : scaled(at, a, y);
    return NULL;
}

om_dim om_fold_pair(om_infer *at, om_op op, om_type type, om_dim a, om_dim b) {
    return held_as(at, combine(at, op, a, b), type);
}

static om_dim quotient(om_infer *at, om_type type, om_dim a, om_dim b) {
    double x, y;
    if (om_type_kind(type) == OM_KIND_FLOATING) {
        if (om_dim_as_real(a, &x) && om_dim_as_real(b, &y))
            return y == 0 ? NULL : om_dim_real(at->dims, x / y);
        return ratio(at, a, b);
    }
    if (om_dim_fixed(a) && om_dim_fixed(b))
        return b->number == 0 || a->number == INT64_MIN ? NULL
                                                        : om_number(at, a->number / b->number);
    return a && a->least >= 0 ? om_dim_floor_div(at->dims, a, b) : om_dim_exact_div(at->dims, a, b);
}

static om_dim remainder_of(om_infer *at, om_dim a, om_dim b) {
    if (!om_dim_whole(a) || (om_attr_int(at->node, "fmod", 0) && a->least < 0))
        return NULL;
    return om_dim_sub(at->dims, a, om_dim_mul(at->dims, om_dim_floor_div(at->dims, a, b), b));
}

static om_dim power(om_infer *at, om_dim base, om_dim exponent) {
    enum { MOST = 8 };
    if (!om_dim_fixed(exponent) || exponent->number < 0 || exponent->number > MOST)
        return NULL;
    om_dim result = om_number(at, 1);
    for (int64_t i = 0; i < exponent->number; i++)
        result = om_dim_mul(at->dims, result, base);
    return result;
}

static om_dim both(om_infer *at, om_dim a, om_dim b) {
    return om_dim_is(a, 0) || om_dim_is(b, 0) ? flag(at, false) : om_dim_mul(at->dims, a, b);
}

static om_dim arithmetic(om_infer *at, om_type type, om_dim a, om_dim b) {
    om_dim zero = om_number(at, 0);
    double x;
    switch (at->node->op) {
    case OM_OP_Add:
    case OM_OP_Sub:
    case OM_OP_Mul:
    case OM_OP_Min:
    case OM_OP_Max:
        return at->node->input_count == 1 ? a : combine(at, (om_op)at->node->op, a, b);
    case OM_OP_Div:
        return quotient(at, type, a, b);
    case OM_OP_Reciprocal:
        return om_dim_as_real(a, &x) ? quotient(at, OM_FLOAT, om_number(at, 1), a) : NULL;
    case OM_OP_Mod:
        return remainder_of(at, a, b);
    case OM_OP_Pow:
        return power(at, a, b);
    case OM_OP_Neg:
        return combine(at, OM_OP_Sub, zero, a);
    case OM_OP_Abs:
        return om_dim_max(at->dims, a, combine(at, OM_OP_Sub, zero, a));
    case OM_OP_Relu:
        return om_dim_max(at->dims, a, zero);
    case OM_OP_Floor:
        return floor_of(at, a);
    case OM_OP_Ceil:
        return ceil_of(at, a);
    case OM_OP_Round:
        return a && a->kind == OM_DIM_REAL ? om_dim_real(at->dims, nearbyint(a->real))
               : om_dim_whole(a)           ? a
                                           : NULL;
    case OM_OP_Sqrt:
        return om_dim_as_real(a, &x) && x >= 0 ? om_dim_real(at->dims, sqrt(x)) : NULL;
    default:
        return NULL;
    }
}

om_dim om_fold(om_infer *at, const om_dim *operands) {
    om_dim a = operands[0], b = operands[1], c = operands[2];
    switch (at->node->op) {
    case OM_OP_Cast:
        return om_fold_cast(at, a, (om_elem)(om_attr_int(at->node, "to", 0) & 0xff));
    case OM_OP_CastLike:
        return om_fold_cast(at, a, om_type_elem(input_type(at, 1)));
    case OM_OP_Equal:
        return equal(at, a, b);
    case OM_OP_Less:
        return less(at, a, b);
    case OM_OP_Greater:
        return less(at, b, a);
    case OM_OP_LessOrEqual:
        return negated(at, less(at, b, a));
    case OM_OP_GreaterOrEqual:
        return negated(at, less(at, a, b));
    case OM_OP_Not:
        return negated(at, a);
    case OM_OP_And:
        return both(at, a, b);
    case OM_OP_Or:
        return negated(at, both(at, negated(at, a), negated(at, b)));
    case OM_OP_Xor:
        return negated(at, equal(at, a, b));
    case OM_OP_Where:
        return om_dim_is(a, 0) ? c : om_dim_is(a, 1) || b == c ? b : NULL;
    default: {
        // While types conflict, nobody knows yet which one the node computes in.
        om_type type = input_type(at, 0);
        if (at->node->input_count > 1 && at->node->op != OM_OP_Pow && input_type(at, 1) != type)
            return NULL;
        return held_as(at, arithmetic(at, type, a, b), type);
    }
    }
}
