// The layers that ONNX Runtime's transformer optimizer fuses. Their inputs are batches of
// sequences: [batch, length, features].
#include "check/shapes/runtime.h"

static void need_vectors(om_infer *at, size_t first, size_t last, om_dim features) {
    for (size_t i = first; i <= last; i++)
        om_need_shape(at, OM_FAILS_RUN, i, 1, &features);
}

static om_dim head_size(om_infer *at, om_dim features, om_dim heads) {
    return om_need_multiple(at, OM_FAILS_RUN, features, "features", heads, "heads");
}

// The length of the cache once `added` entries have come. One that is updated in place keeps it.
static om_dim cache_length(om_infer *at, size_t past, int axis, om_dim added, bool is_in_place) {
    if (!om_node_input(at->node, past))
        return added;
    om_dim length = om_size(om_in(at, past), axis);
    return is_in_place ? length : om_dim_add(at->dims, length, added);
}

// One matrix gives the queries, the keys and the values.
void om_rule_packed_attention(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 3, 3);
    om_need_shape(at, OM_FAILS_RUN, 1, OM_SIZES(om_size(x, 2), NULL));
    om_dim columns = om_size(om_in(at, 1), 1), heads = om_attr_size(at, "num_heads");
    need_vectors(at, 2, 2, columns);
    om_dim features = om_attr_count(at, "qkv_hidden_sizes")
                          ? om_number(at, om_attr_at(at, "qkv_hidden_sizes", 2, -1))
                          : om_need_multiple(at, OM_FAILS_RUN, columns, "columns in its weights",
                                             om_number(at, 3), "parts");
    om_dim width = head_size(at, features, heads);
    om_dim length =
        cache_length(at, om_str_is(at->node->op_type, "QAttention") ? 8 : 4, 3, om_size(x, 1),
                     om_attr_int(at->node, "past_present_share_buffer", 0) != 0);
    om_give(at, 0, OM_SIZES(om_size(x, 0), om_size(x, 1), features));
    om_give(at, 1, OM_SIZES(om_number(at, 2), om_size(x, 0), heads, length, width));
}

// Keys and values may also come split into heads, or packed with each other or with the queries.
void om_rule_multi_head_attention(om_infer *at) {
    const om_shape *query = om_need_rank(at, OM_FAILS_RUN, 0, 3, 5);
    const om_shape *key = om_in(at, 1), *value = om_in(at, 2);
    om_dim heads = om_attr_size(at, "num_heads"), batch = om_size(query, 0);
    om_dim width = !query            ? NULL
                   : query->rank > 3 ? om_size(query, -1)
                                     : head_size(at, query->dims[2], heads);
    om_dim value_width = !om_node_input(at->node, 2) ? width
                         : value && value->rank == 3 ? head_size(at, value->dims[2], heads)
                                                     : om_size(value, 3);
    om_dim length = NULL;
    if (key && key->rank == 3) {
        om_need_equal(at, OM_FAILS_RUN, om_dim_mul(at->dims, heads, width), "features in a query",
                      key->dims[2], "in a key");
        length = cache_length(at, 6, 2, key->dims[1], om_node_input(at->node, 8) != NULL);
    }
    om_give(at, 0, OM_SIZES(batch, om_size(query, 1), om_dim_mul(at->dims, heads, value_width)));
    om_give(at, 1, OM_SIZES(batch, heads, length, width));
    om_give(at, 2, OM_SIZES(batch, heads, length, value_width));
}

// Without keys, the queries hold them and the values too. The cache's length is an input's value.
void om_rule_group_query_attention(om_infer *at) {
    const om_shape *query = om_need_rank(at, OM_FAILS_RUN, 0, 3, 3);
    om_dim heads = om_attr_size(at, "num_heads"), kv_heads = om_attr_size(at, "kv_num_heads");
    om_need_multiple(at, OM_FAILS_RUN, heads, "query heads", kv_heads, "key heads");
    om_dim held = om_node_input(at->node, 1)
                      ? heads
                      : om_dim_add(at->dims, heads, om_dim_affine(at->dims, kv_heads, 2, 0));
    om_dim batch = om_size(query, 0), width = head_size(at, om_size(query, 2), held);
    om_give(at, 0, OM_SIZES(batch, om_size(query, 1), om_dim_mul(at->dims, heads, width)));
    for (size_t i = 1; i <= 2; i++) {
        om_need_shape(at, OM_FAILS_RUN, i,
                      OM_SIZES(batch, NULL, om_dim_mul(at->dims, kv_heads, width)));
        om_dim stored = om_node_input(at->node, 2 + i) ? om_size(om_in(at, 2 + i), 3) : width;
        om_give(at, i, OM_SIZES(batch, kv_heads, NULL, stored));
    }
}

void om_rule_embed_layer_norm(om_infer *at) {
    const om_shape *ids = om_need_rank(at, OM_FAILS_RUN, 0, 2, 2);
    om_dim features = om_size(om_need_rank(at, OM_FAILS_RUN, 2, 2, 2), 1);
    for (size_t table = 3; table <= 4; table++)
        om_need_shape(at, OM_FAILS_RUN, table, OM_SIZES(NULL, features));
    need_vectors(at, 5, 6, features);
    om_give(at, 0, OM_SIZES(om_size(ids, 0), om_size(ids, 1), features));
    om_give(at, 1, OM_SIZES(om_size(ids, 0)));
    om_give(at, 2, OM_SIZES(om_size(ids, 0), om_size(ids, 1), features));
}

void om_rule_skip_layer_norm(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 2, 3);
    om_need_equal(at, OM_FAILS_RUN, om_size(x, -1), "features in its input",
                  om_size(om_in(at, 1), -1), "in its skip");
    need_vectors(at, 2, 4, om_size(x, -1));
    om_give_like(at, 0, x);
    om_give_like(at, 3, x);
}

void om_rule_biased(om_infer *at) {
    need_vectors(at, 1, 1, om_size(om_in(at, 0), -1));
    om_rule_same(at);
}

// One half of the features gates the other.
void om_rule_split_gelu(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 3, 3);
    need_vectors(at, 1, 1, om_size(x, 2));
    om_dim half =
        om_need_multiple(at, OM_FAILS_RUN, om_size(x, 2), "features", om_number(at, 2), "halves");
    om_give(at, 0, OM_SIZES(om_size(x, 0), om_size(x, 1), half));
}

void om_rule_fused_group_norm(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_RUN, 0, 4, 4);
    om_dim channels = om_size(x, om_attr_int(at->node, "channels_last", 1) ? 3 : 1);
    om_need_multiple(at, OM_FAILS_RUN, channels, "channels", om_attr_size(at, "groups"), "groups");
    need_vectors(at, 1, 2, channels);
    om_give_like(at, 0, x);
    om_give_like(at, 1, x);
}
