// What a shape rule works with. A rule reads `at->node`, whose outputs start out unknown. After it
// has refused the node it still gives what does not depend on the fault.
#ifndef OM_CHECK_SHAPES_RULE_H
#define OM_CHECK_SHAPES_RULE_H

#include "check/shapes/infer.h"
#include "ops/schema.h"

typedef void om_rule(om_infer *at);
// NULL for an operator that has none.
om_rule *om_rule_of(const om_schema *schema);

// Room for any shape that a rule may build, even one of too high a rank to keep.
enum { OM_SIZES_ROOM = 2 * OM_MAX_SHAPE_RANK + OM_MAX_FOLDED };
typedef om_dim om_sizes[OM_SIZES_ROOM];
// A rank and its sizes, as two arguments.
#define OM_SIZES(...)                                                                              \
    (int)(sizeof((const om_dim[]){__VA_ARGS__}) / sizeof(om_dim)), ((const om_dim[]){__VA_ARGS__})

// Numbers from an attribute or a 1-d operand.
typedef struct om_list {
    bool absent;
    bool fixed; // all are constants
    int count;  // -1 if unknown
    om_dim items[OM_MAX_FOLDED];
} om_list;

static inline int om_since(const om_infer *at) {
    return at->node->schema->since;
}

static inline om_dim om_number(om_infer *at, int64_t number) {
    return om_dim_int(at->dims, number);
}

// Input `index`, if it is a tensor of known rank.
static inline const om_shape *om_in(const om_infer *at, size_t index) {
    const om_value *value = om_node_input(at->node, index);
    const om_shape *shape = value ? value->shape : NULL;
    return shape && !shape->sequence && shape->rank >= 0 ? shape : NULL;
}

// NULL if the shape or the axis is not there. A negative axis counts from the end.
static inline om_dim om_size(const om_shape *shape, int axis) {
    if (!shape || axis >= shape->rank || axis < -shape->rank)
        return NULL;
    return shape->dims[axis < 0 ? axis + shape->rank : axis];
}

// ONNX's inference looks no further at a list whose numbers it does not know.
static inline unsigned om_fails_if_fixed(const om_list *list) {
    return list->fixed ? OM_FAILS_ALL : OM_FAILS_RUN;
}

static inline unsigned om_fails_if_constant(const om_infer *at, size_t index) {
    return om_in(at, index) && om_in(at, index)->data ? OM_FAILS_ALL : OM_FAILS_RUN;
}

// A list of sizes that is no constant has its rank checked as the model loads.
static inline unsigned om_fails_unless_constant(const om_infer *at, size_t index) {
    return om_in(at, index) && om_in(at, index)->data ? OM_FAILS_RUN : OM_FAILS_ALL;
}

// operands.c
// The contents of an input that has one element.
om_dim om_in_number(const om_infer *at, size_t index);
// From attribute `name` if the node has it, else from input `index`. Either may be left out, as
// NULL or SIZE_MAX.
void om_in_list(om_infer *at, const char *name, size_t index, om_list *list);
// Entry `index` of an attribute of ints.
int64_t om_attr_at(const om_infer *at, const char *name, size_t index, int64_t fallback);
// The length of an attribute that is a list; 0 if it is absent.
size_t om_attr_count(const om_infer *at, const char *name);
// The attribute as a size; NULL if it is absent or negative.
om_dim om_attr_size(om_infer *at, const char *name);
// `number` as a tensor's size: NULL unless it could be one.
om_dim om_as_size(om_dim number);
// Copies the sizes, and returns the rank.
int om_copy_sizes(om_sizes sizes, const om_shape *shape);

void om_give_shape(om_infer *at, size_t index, const om_shape *shape);
void om_give(om_infer *at, size_t index, int rank, const om_dim *sizes);
void om_give_data(om_infer *at, size_t index, int rank, const om_dim *sizes, const om_dim *data);
// The sizes of `like`, which may be NULL, without its contents.
void om_give_like(om_infer *at, size_t index, const om_shape *like);
// Only the rank is known.
void om_give_rank(om_infer *at, size_t index, int rank);
// Output `index` holds source->data[start + the sum of position * stride over its axes].
void om_give_view(om_infer *at, size_t index, int rank, const om_dim *sizes, const om_shape *source,
                  int64_t start, const int64_t *strides);
// For a shape that has `data`.
void om_strides(const om_shape *shape, int64_t *strides);

// require.c: each of these refuses the node if it can prove that the requirement is broken.
// The message goes on from the operator's name. NULL if the node was refused already.
om_flaw *om_refuse(om_infer *at, om_code code, unsigned fails, const char *format, ...)
    OM_PRINTF(4, 5);
const char *om_text_of(om_infer *at, om_dim dim);
// The schema's name for input `index`.
const char *om_in_name(const om_infer *at, size_t index);
// Records what the node needs of two sizes that do not settle it themselves.
void om_note_need(om_infer *at, om_need_kind kind, om_dim a, om_dim b);
// For two sizes that must be equal: whether they are sure to differ. It refuses nothing.
bool om_sizes_differ(om_infer *at, om_dim a, om_dim b);
// om_in, but NULL for a rank outside the limits.
const om_shape *om_need_rank(om_infer *at, unsigned fails, size_t index, int least, int most);
// These can be repaired where a scalar and a list of one were mixed up.
void om_need_scalar(om_infer *at, unsigned fails, size_t index);
void om_need_vector(om_infer *at, unsigned fails, size_t index);
// One element, in a scalar or a list.
void om_need_single(om_infer *at, unsigned fails, size_t index);
// Input `index` has this shape, where NULL sizes are free.
void om_need_shape(om_infer *at, unsigned fails, size_t index, int rank, const om_dim *sizes);
// Input `index` can be broadcast to this shape.
void om_need_stretch(om_infer *at, unsigned fails, size_t index, int rank, const om_dim *sizes);
// The size that both are, or NULL if they differ. The words name each: "input channels".
om_dim om_need_equal(om_infer *at, unsigned fails, om_dim a, const char *a_is, om_dim b,
                     const char *b_is);
// a / b, or NULL if that leaves something over.
om_dim om_need_multiple(om_infer *at, unsigned fails, om_dim a, const char *a_is, om_dim b,
                        const char *b_is);
// ONNX's inference takes a declared -1 for a size, and some operators then refuse it.
void om_need_true_size(om_infer *at, unsigned fails, om_dim size);
// The axis, counted from the front; -1 if there is no such axis.
int om_need_axis(om_infer *at, unsigned fails, int64_t axis, int rank);
// The same for a fixed list, which then has no axis twice. Fills `axes`.
bool om_need_axes(om_infer *at, unsigned fails, const om_list *list, int rank, int *axes);
// Broadcasts `sizes`, of `rank`, with `more`. Returns the new rank.
int om_need_broadcast(om_infer *at, unsigned fails, om_sizes sizes, int rank, const om_dim *more,
                      int more_rank);

// fold.c: the node's elementwise operation on one element of each input, or NULL.
om_dim om_fold(om_infer *at, const om_dim *operands);
// Add, Mul, Min or Max, as a value of `type` would hold it.
om_dim om_fold_pair(om_infer *at, om_op op, om_type type, om_dim a, om_dim b);
// As Cast converts.
om_dim om_fold_cast(om_infer *at, om_dim number, om_elem elem);

// The rules, by file.
// elementwise.c
om_rule om_rule_same, om_rule_identity, om_rule_unary, om_rule_broadcast, om_rule_twins,
    om_rule_clip, om_rule_prelu, om_rule_dropout, om_rule_quantize, om_rule_dynamic_quantize,
    om_rule_optimizer;
// generate.c
om_rule om_rule_constant, om_rule_constant_of_shape, om_rule_shape, om_rule_size, om_rule_range,
    om_rule_shape_attribute, om_rule_eye_like, om_rule_multinomial, om_rule_one_hot;
// reshape.c
om_rule om_rule_reshape, om_rule_flatten, om_rule_squeeze, om_rule_unsqueeze;
// layout.c
om_rule om_rule_transpose, om_rule_concat, om_rule_split, om_rule_expand, om_rule_tile, om_rule_pad,
    om_rule_pack;
// slice.c
om_rule om_rule_slice;
// index.c
om_rule om_rule_gather, om_rule_gather_elements, om_rule_gather_nd, om_rule_scatter_elements,
    om_rule_scatter_nd, om_rule_tensor_scatter, om_rule_reverse_sequence;
// select.c
om_rule om_rule_top_k, om_rule_non_zero, om_rule_compress, om_rule_unique,
    om_rule_non_max_suppression;
// reduce.c
om_rule om_rule_reduce, om_rule_arg_reduce, om_rule_along_axis, om_rule_cumulative, om_rule_loss;
// linear.c
om_rule om_rule_mat_mul, om_rule_gemm, om_rule_einsum, om_rule_det, om_rule_trilu,
    om_rule_grouped_mat_mul;
// window.c
om_rule om_rule_conv, om_rule_conv_transpose, om_rule_pool, om_rule_global_pool, om_rule_max_unpool,
    om_rule_causal_conv;
// normalize.c
om_rule om_rule_batch_norm, om_rule_instance_norm, om_rule_group_norm, om_rule_layer_norm,
    om_rule_mean_variance;
// image.c
om_rule om_rule_resize, om_rule_depth_space, om_rule_center_crop_pad, om_rule_col2im,
    om_rule_grid_sample, om_rule_affine_grid, om_rule_roi, om_rule_image_decoder;
// recurrent.c
om_rule om_rule_recurrent, om_rule_attention, om_rule_flex_attention, om_rule_rotary_embedding,
    om_rule_linear_attention;
// signal.c
om_rule om_rule_dft, om_rule_stft, om_rule_window_function, om_rule_mel_matrix;
// tabular.c
om_rule om_rule_classifier, om_rule_regressor, om_rule_feature_extractor, om_rule_vectorizer,
    om_rule_one_hot_encoder, om_rule_per_feature, om_rule_tf_idf, om_rule_string_normalizer,
    om_rule_string_split, om_rule_zip_map;
// sequence.c
om_rule om_rule_sequence_construct, om_rule_sequence_insert, om_rule_sequence_erase,
    om_rule_sequence_at, om_rule_sequence_length, om_rule_split_to_sequence,
    om_rule_concat_from_sequence, om_rule_optional, om_rule_optional_has;
// branch.c, loop.c
om_rule om_rule_if, om_rule_loop, om_rule_scan, om_rule_sequence_map;

#endif
