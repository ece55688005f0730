// Dimensions and shapes in the words of the model's inputs.
#include "ir/shape.h"

#include <inttypes.h>

static bool write_dim(om_text *text, om_dim dim);

static bool write_operand(om_text *text, om_dim dim) {
    bool bare = dim->kind != OM_DIM_SUM && dim->kind != OM_DIM_QUOTIENT;
    om_text_printf(text, "%s", bare ? "" : "(");
    bool named = write_dim(text, dim);
    om_text_printf(text, "%s", bare ? "" : ")");
    return named;
}

static uint64_t write_sign(om_text *text, int64_t number, bool first) {
    if (first)
        om_text_printf(text, "%s", number < 0 ? "-" : "");
    else
        om_text_printf(text, " %s ", number < 0 ? "-" : "+");
    return number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
}

static bool write_sum(om_text *text, om_dim sum) {
    bool named = true;
    for (int i = 0; i < sum->term_count; i++) {
        const om_term *term = &sum->terms[i];
        uint64_t scale = write_sign(text, term->scale, i == 0);
        if (scale != 1)
            om_text_printf(text, "%" PRIu64 "*", scale);
        for (int j = 0; j < OM_MAX_FACTORS && term->factors[j]; j++) {
            om_text_printf(text, "%s", j ? "*" : "");
            named &= write_operand(text, term->factors[j]);
        }
    }
    if (sum->number != 0 || sum->term_count == 0)
        om_text_printf(text, "%" PRIu64, write_sign(text, sum->number, sum->term_count == 0));
    return named;
}

static bool write_infix(om_text *text, om_dim dim, const char *sign) {
    bool named = write_operand(text, dim->left);
    om_text_printf(text, "%s", sign);
    return write_operand(text, dim->right) && named;
}

static bool write_call(om_text *text, om_dim dim, const char *function) {
    const char *left = om_dim_text(text->ctx, dim->left);
    const char *right = om_dim_text(text->ctx, dim->right);
    // Two inputs that share a dimension's name are meant to agree.
    if (strcmp(left, right) == 0)
        om_text_printf(text, "%s", left);
    else
        om_text_printf(text, "%s(%s, %s)", function, left, right);
    return strcmp(left, "?") != 0 && strcmp(right, "?") != 0;
}

// False if some symbol has no name.
static bool write_dim(om_text *text, om_dim dim) {
    switch ((om_dim_kind)dim->kind) {
    case OM_DIM_REAL:
        om_text_printf(text, "%g", dim->real);
        return true;
    case OM_DIM_INT:
    case OM_DIM_SUM:
        return write_sum(text, dim);
    case OM_DIM_SYMBOL:
        if (dim->source)
            om_text_add(text, dim->source->name);
        return dim->source && dim->source->name.len;
    case OM_DIM_RATIO:
        return write_infix(text, dim, "/");
    case OM_DIM_QUOTIENT:
        return write_infix(text, dim, "//");
    case OM_DIM_EQUAL:
        return write_infix(text, dim, " == ");
    case OM_DIM_LESS:
        return write_infix(text, dim, " < ");
    case OM_DIM_MIN:
        return write_call(text, dim, "min");
    case OM_DIM_MAX:
        return write_call(text, dim, "max");
    case OM_DIM_BROADCAST:
        return write_call(text, dim, "broadcast");
    }
    return false;
}

const char *om_dim_text(om_ctx *ctx, om_dim dim) {
    om_text text = {.ctx = ctx};
    return dim && write_dim(&text, dim) ? om_text_cstr(&text) : "?";
}

const char *om_sizes_text(om_ctx *ctx, int rank, const om_dim *sizes) {
    om_text text = {.ctx = ctx};
    om_text_printf(&text, "[");
    for (int i = 0; i < rank; i++)
        om_text_printf(&text, "%s%s", i ? ", " : "", om_dim_text(ctx, sizes[i]));
    om_text_printf(&text, "]");
    return om_text_cstr(&text);
}

bool om_dim_find_sources(om_ctx *ctx, om_dim dim, om_dim_sources *sources) {
    if (!dim)
        return false;
    if (dim->kind == OM_DIM_SYMBOL) {
        bool listed = !dim->source;
        for (size_t i = 0; i < sources->count; i++)
            listed |= sources->items[i] == dim->source;
        if (!listed)
            OM_PUSH(ctx, *sources, dim->source);
        return dim->source != NULL;
    }
    bool all = true;
    if (dim->left) {
        all &= om_dim_find_sources(ctx, dim->left, sources);
        all &= om_dim_find_sources(ctx, dim->right, sources);
    }
    for (int i = 0; i < dim->term_count; i++)
        for (int j = 0; j < OM_MAX_FACTORS && dim->terms[i].factors[j]; j++)
            all &= om_dim_find_sources(ctx, dim->terms[i].factors[j], sources);
    return all;
}
