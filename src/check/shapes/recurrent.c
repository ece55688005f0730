// Operators over a time axis: recurrent layers and attention.
#include "check/shapes/rule.h"

void om_rule_recurrent(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 3, 3);
    bool batch_first = om_attr_int(at->node, "layout", 0) != 0;
    bool both_ways = om_str_is(om_attr_string(at->node, "direction", ""), "bidirectional");
    int64_t gates = at->node->op == OM_OP_LSTM ? 4 : at->node->op == OM_OP_GRU ? 3 : 1;
    om_dim steps = om_size(x, batch_first), batch = om_size(x, !batch_first);
    om_dim ways = om_number(at, both_ways ? 2 : 1), hidden = om_attr_size(at, "hidden_size");
    if (!hidden)
        hidden = om_size(om_in(at, 2), 2);
    om_dim rows = om_dim_affine(at->dims, hidden, gates, 0);
    om_dim state[] = {batch_first ? batch : ways, batch_first ? ways : batch, hidden};

    om_need_shape(at, OM_FAILS_RUN, 1, OM_SIZES(ways, rows, om_size(x, 2)));
    om_need_shape(at, OM_FAILS_RUN, 2, OM_SIZES(ways, rows, hidden));
    om_need_shape(at, OM_FAILS_RUN, 3, OM_SIZES(ways, om_dim_affine(at->dims, rows, 2, 0)));
    om_need_shape(at, OM_FAILS_RUN, 4, 1, &batch);
    om_need_shape(at, OM_FAILS_RUN, 5, 3, state);
    om_need_shape(at, OM_FAILS_RUN, 6, 3, state);
    om_need_shape(at, OM_FAILS_RUN, 7, OM_SIZES(ways, om_dim_affine(at->dims, hidden, 3, 0)));
    if (batch_first)
        om_give(at, 0, OM_SIZES(batch, steps, ways, hidden));
    else
        om_give(at, 0, OM_SIZES(steps, ways, batch, hidden));
    om_give(at, 1, 3, state);
    om_give(at, 2, 3, state);
}

typedef struct heads {
    om_dim batch, count, length, width;
} heads;

// From [batch, heads, length, width], or [batch, length, heads * width] and an attribute.
static heads read_heads(om_infer *at, const om_shape *x, const char *attribute) {
    if (!x || x->rank == 4)
        return (heads){om_size(x, 0), om_size(x, 1), om_size(x, 2), om_size(x, 3)};
    om_dim count = om_attr_size(at, attribute);
    if (!count || count->number == 0) {
        om_refuse(at, OM_CODE_WRONG_RANK,
                  om_node_attr(at->node, attribute) ? OM_FAILS_NEW_ALL : OM_FAILS_ALL,
                  " gets an input of 3 dimensions, and then needs a positive %s", attribute);
        count = NULL;
    }
    return (heads){om_size(x, 0), count, om_size(x, 1),
                   om_need_multiple(at, OM_FAILS_RUN, om_size(x, 2), "features", count, "heads")};
}

void om_rule_attention(om_infer *at) {
    const om_shape *query = om_need_rank(at, OM_FAILS_ALL, 0, 3, 4);
    heads q = read_heads(at, query, "q_num_heads");
    heads k = read_heads(at, om_need_rank(at, OM_FAILS_ALL, 1, 3, 4), "kv_num_heads");
    heads v = read_heads(at, om_need_rank(at, OM_FAILS_ALL, 2, 3, 4), "kv_num_heads");
    om_need_equal(at, OM_FAILS_RUN, q.width, "features in a query head", k.width, "in a key head");
    om_need_equal(at, OM_FAILS_RUN, q.batch, "batches of queries", k.batch, "of keys");
    om_need_equal(at, OM_FAILS_RUN, q.batch, "batches of queries", v.batch, "of values");
    om_need_equal(at, OM_FAILS_RUN, k.length, "keys", v.length, "values");
    om_need_multiple(at, OM_FAILS_RUN, q.count, "query heads", k.count, "key heads");
    for (size_t past = 4; past <= 5; past++)
        om_need_rank(at, OM_FAILS_ALL, past, 4, 4);
    om_need_shape(at, OM_FAILS_RUN, 4, OM_SIZES(k.batch, k.count, NULL, k.width));
    om_need_shape(at, OM_FAILS_RUN, 5,
                  OM_SIZES(v.batch, v.count, om_size(om_in(at, 4), 2), v.width));
    om_dim total = k.length;
    if (om_node_input(at->node, 4))
        total = om_dim_add(at->dims, total, om_size(om_in(at, 4), 2));
    if (om_dim_less(at->dims, total, om_size(om_in(at, 3), -1)) == OM_YES)
        om_need_equal(at, OM_FAILS_RUN, om_size(om_in(at, 3), -1), "columns in its mask", total,
                      "keys");
    om_dim scores[] = {q.batch, q.count, q.length, total};
    for (int i = 1; i <= 4; i++)
        om_note_need(at, OM_NEED_BROADCAST, om_size(om_in(at, 3), -i), scores[4 - i]);
    if (query && query->rank == 4)
        om_give(at, 0, OM_SIZES(q.batch, q.count, q.length, v.width));
    else if (query)
        om_give(at, 0, OM_SIZES(q.batch, q.length, om_dim_mul(at->dims, q.count, v.width)));
    om_give(at, 1, OM_SIZES(k.batch, k.count, total, k.width));
    om_give(at, 2, OM_SIZES(v.batch, v.count, total, v.width));
    om_give(at, 3, 4, scores);
}

void om_rule_rotary_embedding(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 3, 4);
    heads own = read_heads(at, x, "num_heads");
    // A single row is no broadcast to runtimes, but repair/frozen/kin.c sees to that.
    const om_shape *positions = om_in(at, om_node_input(at->node, 3) ? 3 : 1);
    om_note_need(at, OM_NEED_BROADCAST, om_size(positions, 0), own.batch);
    om_note_need(at, OM_NEED_EQUAL, om_size(positions, 1), own.length);
    int rank = om_node_input(at->node, 3) ? 2 : 3;
    const om_shape *cosines = om_need_rank(at, OM_FAILS_RUN, 1, rank, rank);
    if (cosines)
        om_need_shape(at, OM_FAILS_RUN, 2, rank, cosines->dims);
    om_give_like(at, 0, x);
}

void om_rule_flex_attention(om_infer *at) {
    const om_shape *q = om_need_rank(at, OM_FAILS_ALL, 0, 4, 4);
    const om_shape *k = om_need_rank(at, OM_FAILS_ALL, 1, 4, 4);
    const om_shape *v = om_need_rank(at, OM_FAILS_ALL, 2, 4, 4);
    om_need_equal(at, OM_FAILS_ALL, om_size(k, 1), "key heads", om_size(v, 1), "value heads");
    om_need_equal(at, OM_FAILS_ALL, om_size(k, 2), "keys", om_size(v, 2), "values");
    om_need_equal(at, OM_FAILS_ALL, om_size(q, 3), "features in a query head", om_size(k, 3),
                  "in a key head");
    om_need_multiple(at, OM_FAILS_ALL, om_size(q, 1), "query heads", om_size(k, 1), "key heads");
    om_give(at, 0, OM_SIZES(om_size(q, 0), om_size(q, 1), om_size(q, 2), om_size(v, 3)));
}

void om_rule_linear_attention(om_infer *at) {
    bool own_value_heads = om_attr_int(at->node, "v_num_heads", 0) > 0;
    heads q = read_heads(at, om_need_rank(at, OM_FAILS_ALL, 0, 3, 3), "q_num_heads");
    heads v = read_heads(at, om_need_rank(at, OM_FAILS_ALL, 2, 3, 3),
                         own_value_heads ? "v_num_heads" : "kv_num_heads");
    om_dim features = om_dim_mul(at->dims, own_value_heads ? v.count : q.count, v.width);
    om_give(at, 0, OM_SIZES(q.batch, q.length, features));
    om_give(at, 1, OM_SIZES(q.batch, v.count, q.width, v.width));
    om_give(at, 2, OM_SIZES(q.batch, q.length, v.count, q.width, v.width));
}
