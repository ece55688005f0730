// Dimensions and small folded numbers: constants, or expressions over the sizes of the inputs.
// They are interned, so equal pointers mean equal numbers. NULL is "unknown": every function takes
// it, and gives it for a result that overflows or grows too large.
#ifndef OM_IR_SHAPE_DIM_H
#define OM_IR_SHAPE_DIM_H

#include "ir/graph.h"

typedef struct om_expr om_expr;
typedef const om_expr *om_dim;

enum { OM_MAX_TERMS = 6, OM_MAX_FACTORS = 5, OM_SMALL_INTS = 1024 };

typedef enum om_dim_kind {
    OM_DIM_REAL,  // a constant that is no int64
    OM_DIM_RATIO, // left / right as floats divide; all later kinds are whole numbers
    OM_DIM_INT,
    OM_DIM_SUM, // number + terms, whose factors are of the kinds below
    OM_DIM_SYMBOL,
    OM_DIM_QUOTIENT, // floor(left / right)
    OM_DIM_MIN,
    OM_DIM_MAX,
    OM_DIM_BROADCAST, // whichever of left and right is not 1
    OM_DIM_EQUAL,     // 1 or 0
    OM_DIM_LESS,
} om_dim_kind;

typedef struct om_term {
    int64_t scale;
    om_dim factors[OM_MAX_FACTORS]; // by rising id, then NULL
} om_term;

// The axis of a model's input that a symbol stands for. Each has its own symbol even where names
// repeat, since no runtime holds an input to its dimensions' names.
typedef struct om_dim_source {
    om_str name; // may be empty
    const om_value *input;
    int axis;
} om_dim_source;

struct om_expr {
    int64_t least, most; // INT64_MIN and INT64_MAX stand for no bound
    const om_dim_source *source;
    uint32_t id, newest_symbol, weight;
    // From here on, the bytes are the expression's identity.
    uint16_t kind, term_count;
    union {
        int64_t number;
        double real;
    };
    om_dim left, right; // a symbol's `left`, if any, is a number that it stays below
    om_term terms[];
};

// Where the expressions and shapes of one inference live. Start it with just `ctx`.
typedef struct om_dims {
    om_ctx *ctx;
    om_map expressions, shapes;
    om_dim small[OM_SMALL_INTS];
    uint32_t last_id;
} om_dims;

typedef enum om_truth { OM_NO, OM_YES, OM_MAYBE } om_truth;

static inline bool om_dim_fixed(om_dim dim) {
    return dim && dim->kind == OM_DIM_INT;
}

static inline bool om_dim_is(om_dim dim, int64_t number) {
    return om_dim_fixed(dim) && dim->number == number;
}

static inline bool om_dim_whole(om_dim dim) {
    return dim && dim->kind >= OM_DIM_INT;
}

// shape_dim.c: making them, and polynomials.
om_dim om_dim_int(om_dims *dims, int64_t number);
om_dim om_dim_real(om_dims *dims, double real);
// False unless it is a constant.
bool om_dim_as_real(om_dim dim, double *real);
// A new unknown that is not negative. `source` and `below` may be NULL.
om_dim om_dim_symbol(om_dims *dims, const om_dim_source *source, om_dim below);
// An expression of a kind with `left` and `right`, as it stands.
om_dim om_dim_pair(om_dims *dims, om_dim_kind kind, om_dim left, om_dim right);
om_dim om_dim_add(om_dims *dims, om_dim a, om_dim b);
om_dim om_dim_sub(om_dims *dims, om_dim a, om_dim b);
om_dim om_dim_mul(om_dims *dims, om_dim a, om_dim b);
// scale * a + offset.
om_dim om_dim_affine(om_dims *dims, om_dim a, int64_t scale, int64_t offset);
om_dim om_dim_product(om_dims *dims, const om_dim *factors, int count);
// a / b where that leaves nothing over whatever the symbols are; else NULL.
om_dim om_dim_exact_div(om_dims *dims, om_dim a, om_dim b);
// These need a divisor that is not negative.
om_dim om_dim_floor_div(om_dims *dims, om_dim a, om_dim b);
om_dim om_dim_ceil_div(om_dims *dims, om_dim a, om_dim b);
int64_t om_common_divisor(int64_t a, int64_t b);
// The largest number that is known to divide `dim`; 0 for 0.
int64_t om_dim_divisor(om_dim dim);

// shape_order.c: bounds and comparisons.
// Works out `least` and `most` from the parts of an expression.
void om_expr_bound(om_expr *expr);
// Records that `dim` is not negative in any run, as a tensor has it for a size.
void om_dim_assume_size(om_dim dim);
// Records that a new symbol stands for a size that is never 0.
void om_dim_assume_filled(om_dim symbol);
om_truth om_dim_equal(om_dims *dims, om_dim a, om_dim b);
om_truth om_dim_less(om_dims *dims, om_dim a, om_dim b);
om_dim om_dim_min(om_dims *dims, om_dim a, om_dim b);
om_dim om_dim_max(om_dims *dims, om_dim a, om_dim b);
// The size that two sizes broadcast to, if they do.
om_dim om_dim_broadcast(om_dims *dims, om_dim a, om_dim b);

// shape_value.c
typedef double om_symbol_size(const void *user, om_dim symbol);
// The number that `dim` is when its symbols have those sizes. NaN if it or one of them is unknown.
double om_dim_value(om_dim dim, om_symbol_size *size_of, const void *user);
// Whether two such numbers are equal, but for the rounding of very large ones.
bool om_same_size(double a, double b);
// A step in the symbols after which the remainders of its divisions repeat, up to `most`.
int64_t om_dim_period(om_dim dim, int64_t most);

// shape_text.c
// "2*h + 1"; "?" if it is unknown or has a symbol without a name.
const char *om_dim_text(om_ctx *ctx, om_dim dim);
typedef OM_VEC(const om_dim_source *) om_dim_sources;
// Adds the input axes that `dim` depends on. False if it depends on anything else as well.
bool om_dim_find_sources(om_ctx *ctx, om_dim dim, om_dim_sources *sources);

#endif
