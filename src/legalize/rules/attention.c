// Attention and the operators around it.
#include "legalize/rules.h"

#include <math.h>

enum { MASK = 3, PAST_KEY, PAST_VALUE, VALID_LENGTHS };

// [batch, length, heads * size] to [batch, length, heads, size].
static om_value *in_heads(om_builder *b, om_value *x, const char *attribute) {
    int64_t heads = om_attr_int(b->node, attribute, 0), hidden = om_fact_dim(b->facts, x, 2);
    if (heads <= 0)
        om_obstruct(b, "it lacks %s", attribute);
    int64_t size = heads > 0 && hidden > 0 ? hidden / heads : -1;
    return OM_MAKE(b, "Reshape", x, OM_INTS(b, 0, 0, heads, size));
}

static om_value *heads_joined(om_builder *b, om_value *x) {
    int64_t heads = om_fact_dim(b->facts, x, 2), size = om_fact_dim(b->facts, x, 3);
    bool is_known = heads > 0 && size > 0 && heads <= INT32_MAX && size <= INT32_MAX;
    return OM_MAKE(b, "Reshape", x, OM_INTS(b, 0, 0, is_known ? heads * size : -1));
}

static om_value *heads_swapped(om_builder *b, om_value *x) {
    return om_transpose(b, x, OM_LIST(0, 2, 1, 3));
}

// Each head of keys or values serves a run of the query's heads.
static om_value *for_each_head(om_builder *b, om_value *x, om_value *query) {
    if (om_fact_dim(b->facts, x, 1) == 1 || om_sizes_agree(b, x, 1, query, 1))
        return x;
    om_value *heads = om_size_of(b, query, 1);
    om_value *run = OM_MAKE(b, "Div", heads, om_size_of(b, x, 1));
    return om_gather(b, x, OM_MAKE(b, "Div", om_iota(b, heads), run), 1);
}

// Both sides take the root of the scale, so that the product cannot overflow.
static om_value *scores_of(om_builder *b, om_value *query, om_value *key) {
    int64_t size = om_fact_dim(b->facts, query, 3);
    om_value *root;
    if (om_node_attr(b->node, "scale")) {
        root = om_like(b, sqrt((double)om_attr_float(b->node, "scale", 1)), query);
    } else if (size > 0) {
        root = om_like(b, 1 / sqrt(sqrt((double)size)), query);
    } else {
        om_elem wide = query->type == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
        root = om_by(b, "Pow", om_cast(b, om_size_of(b, query, 3), wide), -0.25);
        root = om_cast_like(b, root, query);
    }
    key = om_transpose(b, OM_MAKE(b, "Mul", key, root), OM_LIST(0, 1, 3, 2));
    return OM_MAKE(b, "MatMul", OM_MAKE(b, "Mul", query, root), key);
}

// Which keys each query may see by its position; NULL if all.
static om_value *visible_keys(om_builder *b, om_value *query, om_value *key) {
    const om_node *node = b->node;
    om_value *past = om_node_input(node, PAST_KEY), *valid = om_node_input(node, VALID_LENGTHS);
    om_value *length = om_size_of(b, query, 2), *visible = NULL;
    om_value *own = om_unsqueeze(b, om_iota(b, length), 1);
    om_value *other = om_iota(b, om_size_of(b, key, 2));
    if (valid) {
        valid = OM_MAKE(b, "Reshape", valid, OM_INTS(b, -1, 1, 1, 1));
        visible = OM_MAKE(b, "Less", other, valid);
    }
    if (past || valid)
        own = OM_MAKE(b, "Add", own,
                      past ? om_size_of(b, past, 2) : OM_MAKE(b, "Sub", valid, length));
    om_value *ahead = OM_MAKE(b, "Sub", other, own);
    int64_t left = om_attr_int(node, "left_window_size", -1);
    int64_t right =
        om_attr_int(node, "is_causal", 0) ? 0 : om_attr_int(node, "right_window_size", -1);
    if (left >= 0 && left < INT32_MAX)
        visible = om_joined(b, "And", visible, om_by(b, "Greater", ahead, -(double)left - 1));
    if (right >= 0 && right < INT32_MAX)
        visible = om_joined(b, "And", visible, om_by(b, "Less", ahead, (double)right + 1));
    return visible;
}

// What is added to the scores; NULL for nothing. A mask that is too short hides the other keys.
static om_value *bias_of(om_builder *b, om_value *query, om_value *key) {
    om_value *bias = om_node_input(b->node, MASK), *visible = visible_keys(b, query, key);
    om_value *open = om_like(b, 0, query), *hidden = om_like(b, -INFINITY, query);
    if (bias && bias->type == OM_BOOL)
        bias = OM_MAKE(b, "Where", bias, open, hidden);
    else if (bias)
        bias = om_cast_like(b, bias, query);
    if (bias && !om_sizes_agree(b, bias, -1, key, 2)) {
        om_value *missing =
            OM_MAKE(b, "Sub", om_sizes_of(b, key, 2, 3), om_sizes_of(b, bias, -1, INT64_MAX));
        om_value *sizes = om_concat(b, 0, OM_IN(om_sizes_of(b, bias, 0, -1), missing));
        bias = om_concat(b, -1, OM_IN(bias, OM_MAKE(b, "Expand", hidden, sizes)));
    }
    return visible ? OM_MAKE(b, "Where", visible, bias ? bias : open, hidden) : bias;
}

// A query that may see no key gets zeros. Being causal alone leaves each query a key.
static om_value *weights_of(om_builder *b, om_value *scores, om_value *bias) {
    int64_t precision = om_attr_int(b->node, "softmax_precision", 0);
    om_value *wide = scores;
    if (precision > 0 && precision < OM_ELEM_COUNT)
        wide = om_cast(b, scores, (om_elem)precision);
    om_value *weights = om_cast_like(b, OM_MAKE(b, "Softmax", wide), scores);
    if (!bias || (!om_node_input(b->node, MASK) && !om_node_input(b->node, VALID_LENGTHS) &&
                  om_attr_int(b->node, "left_window_size", -1) < 0))
        return weights;
    om_value *best = OM_MAKE(b, "ReduceMax", bias, OM_INTS(b, -1));
    return OM_MAKE(b, "Where", om_by(b, "Greater", best, -INFINITY), weights,
                   om_like(b, 0, weights));
}

static om_value *attention(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    int rank = om_known_rank(b, 0);
    if (rank != 3 && rank != 4)
        return NULL;
    om_value *parts[3];
    for (size_t i = 0; i < 3; i++) {
        om_value *past = i ? om_node_input(node, PAST_KEY + i - 1) : NULL;
        parts[i] = node->inputs[i];
        if (rank == 3)
            parts[i] = heads_swapped(b, in_heads(b, parts[i], i ? "kv_num_heads" : "q_num_heads"));
        if (past)
            parts[i] = om_concat(b, 2, OM_IN(past, parts[i]));
        om_set_result(b, i, parts[i]);
    }
    om_value *query = parts[0], *bias = bias_of(b, query, parts[1]), *stages[4];
    double cap = om_attr_float(node, "softcap", 0);
    stages[0] = stages[1] = scores_of(b, query, for_each_head(b, parts[1], query));
    if (cap > 0)
        stages[1] = om_scaled(b, OM_MAKE(b, "Tanh", om_by(b, "Div", stages[0], cap)), cap);
    stages[2] = bias ? OM_MAKE(b, "Add", stages[1], bias) : stages[1];
    stages[3] = weights_of(b, stages[2], bias);
    uint64_t shown = (uint64_t)om_attr_int(node, "qk_matmul_output_mode", 0);
    if (shown < OM_COUNT(stages))
        om_set_result(b, 3, stages[shown]);
    om_value *values = om_cast_like(b, for_each_head(b, parts[2], query), x);
    om_value *y = OM_MAKE(b, "MatMul", stages[3], values);
    return rank == 3 ? heads_joined(b, heads_swapped(b, y)) : y;
}

static om_value *copy_of(om_builder *b, const om_graph *body, om_map *copies, om_value *value) {
    if (!value || value->graph != body)
        return value;
    void **slot = om_map_slot_id(b->ctx, copies, value->id);
    if (!*slot && value->initializer)
        *slot = om_emit_tensor(b->site, om_copy(b->ctx, value->initializer, 1, sizeof(om_tensor)));
    return *slot;
}

// What the node's graph `name`, if it has one, makes of `x`.
static om_value *modified(om_builder *b, const char *name, om_value *x) {
    const om_graph *body = om_attr_graph(b->node, name);
    om_map copies = {0};
    if (!body)
        return x;
    if (body->inputs.count != 1 || body->outputs.count != 1)
        om_obstruct(b, "its %s does not take and give one tensor", name);
    else
        *om_map_slot_id(b->ctx, &copies, body->inputs.items[0]->value->id) = x;
    for (const om_node *node = body->first; node && !b->obstacle; node = node->next) {
        if (!node->schema || node->domain.len || node->has_graphs || !om_node_output(node, 0)) {
            om_obstruct(b, "its %s has a %.*s", name, OM_S(node->op_type));
            break;
        }
        om_value **inputs = OM_ARRAY(b->ctx, om_value *, node->input_count);
        for (uint32_t i = 0; i < node->input_count; i++)
            inputs[i] = copy_of(b, body, &copies, node->inputs[i]);
        om_value *first = om_make_like(b, node, inputs);
        for (uint32_t i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                *om_map_slot_id(b->ctx, &copies, node->outputs[i]->id) =
                    first->producer->outputs[i];
    }
    om_value *y = b->obstacle ? NULL : copy_of(b, body, &copies, body->outputs.items[0]->value);
    return y ? y : x;
}

static om_value *flex_attention(om_builder *b, om_value *x) {
    int64_t precision =
        om_attr_int(b->node, "softmax_precision", x->type == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT);
    if (precision < 1 || precision >= OM_ELEM_COUNT)
        return NULL;
    om_value *scores = scores_of(b, x, for_each_head(b, b->node->inputs[1], x));
    scores = modified(b, "score_mod", om_cast(b, scores, (om_elem)precision));
    om_value *weights = modified(b, "prob_mod", OM_MAKE(b, "Softmax", scores));
    om_value *values = om_cast_like(b, for_each_head(b, b->node->inputs[2], x), weights);
    return om_cast_like(b, OM_MAKE(b, "MatMul", weights, values), x);
}

// Turns pairs of numbers, which are neighbours or lie half the width apart.
static om_value *rotated(om_builder *b, om_value *x, om_value *const turn[2], int64_t half) {
    bool is_interleaved = om_attr_int(b->node, "interleaved", 0) != 0;
    int64_t axis = 3 + is_interleaved, step = is_interleaved ? 1 : half;
    om_value *cosine = om_trailing_ones(b, turn[0], is_interleaved);
    om_value *sine = om_trailing_ones(b, turn[1], is_interleaved);
    if (is_interleaved)
        x = OM_MAKE(b, "Reshape", x, OM_INTS(b, 0, 0, 0, half, 2));
    om_value *one = om_slice(b, x, axis, 0, step), *other = om_slice(b, x, axis, step, 2 * step);
    om_value *real =
        OM_MAKE(b, "Sub", OM_MAKE(b, "Mul", one, cosine), OM_MAKE(b, "Mul", other, sine));
    om_value *imaginary =
        OM_MAKE(b, "Add", OM_MAKE(b, "Mul", one, sine), OM_MAKE(b, "Mul", other, cosine));
    x = om_concat(b, axis, OM_IN(real, imaginary));
    return is_interleaved ? OM_MAKE(b, "Reshape", x, OM_INTS(b, 0, 0, 0, 2 * half)) : x;
}

static om_value *rotary_embedding(om_builder *b, om_value *x) {
    const om_node *node = b->node;
    int rank = om_known_rank(b, 0);
    if (rank != 3 && rank != 4)
        return NULL;
    x = rank == 3 ? in_heads(b, x, "num_heads") : x;
    int64_t size = om_fact_dim(b->facts, x, 3),
            width = om_attr_int(node, "rotary_embedding_dim", 0);
    bool is_partial = width && width != size;
    int64_t half = width      ? width / 2
                   : size > 0 ? size / 2
                              : om_fact_dim(b->facts, node->inputs[1], -1);
    if (half <= 0 || half > INT32_MAX)
        return om_obstruct(b, "the size of its heads is unknown");
    om_value *turn[2], *positions = om_node_input(node, 3);
    for (size_t i = 0; i < 2; i++) {
        turn[i] = positions ? om_gather(b, node->inputs[i + 1], positions, 0) : node->inputs[i + 1];
        if (om_fact_dim(b->facts, turn[i], -1) != half)
            turn[i] = om_slice(b, turn[i], 2, 0, half);
        turn[i] = om_unsqueeze(b, turn[i], rank == 3 ? 2 : 1);
    }
    om_value *y = rotated(b, is_partial ? om_slice(b, x, 3, 0, width) : x, turn, half);
    if (is_partial)
        y = om_concat(b, 3, OM_IN(y, om_slice(b, x, 3, width, INT64_MAX)));
    return rank == 3 ? heads_joined(b, y) : y;
}

// Each place of the cache looks up the element of the update that lands there, if one does.
static om_value *tensor_scatter(om_builder *b, om_value *x) {
    om_value *update = b->node->inputs[1], *starts = om_node_input(b->node, 2);
    int rank = om_known_rank(b, 0), axis = om_known_axis(b, om_attr_int(b->node, "axis", -2), rank);
    if (axis < 1)
        return NULL;
    om_value *capacity = om_size_of(b, x, axis), *length = om_size_of(b, update, axis);
    om_value *source = om_trailing_ones(b, om_iota(b, capacity), rank - 1 - axis);
    if (starts)
        source = OM_MAKE(b, "Sub", source, om_trailing_ones(b, starts, rank - 1));
    if (om_string_is(b->node, "mode", "linear", "circular"))
        source = OM_MAKE(b, "Mod", source, capacity);
    om_value *lands =
        OM_MAKE(b, "And", om_by(b, "Greater", source, -1), OM_MAKE(b, "Less", source, length));
    // The others take the cache's own element, from behind the update.
    om_value *own = om_trailing_ones(b, om_iota(b, capacity), rank - 1 - axis);
    source = OM_MAKE(b, "Where", lands, source, OM_MAKE(b, "Add", own, length));
    source = OM_MAKE(b, "Expand", source, om_sizes_of(b, x, 0, INT64_MAX));
    om_value *pool = om_concat(b, axis, OM_IN(update, x));
    return om_with_int(OM_MAKE(b, "GatherElements", pool, source), "axis", axis);
}

const om_rewrite om_attention_rules[] = {
    OM_RULE(Attention, attention, "MatMul and Softmax"),
    OM_RULE_ON(OM_FLOATS, FlexAttention, flex_attention, "MatMul and Softmax"),
    OM_RULE(RotaryEmbedding, rotary_embedding, "products of its halves"),
    OM_RULE(TensorScatter, tensor_scatter, "GatherElements"),
    {0},
};
