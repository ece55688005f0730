// Operators that resample, crop or rearrange images.
#include "check/shapes/claims.h"
#include "check/shapes/rule.h"

#include <math.h>

// The axes that the attribute lists, or all. Returns their number, or -1.
static int chosen_axes(om_infer *at, unsigned fails, int rank, int *axes) {
    om_list list;
    om_in_list(at, "axes", SIZE_MAX, &list);
    for (int i = 0; i < rank; i++)
        axes[i] = i;
    if (!om_need_axes(at, fails, &list, rank, axes))
        return -1;
    return list.count ? list.count : rank;
}

static om_dim scale_size(om_infer *at, om_dim size, om_dim scale) {
    double factor;
    if (om_dim_as_real(scale, &factor) && factor <= 0) {
        om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_RUN, " has a scale of %g", factor);
        return NULL;
    }
    if (!om_dim_fixed(size) || !om_dim_as_real(scale, &factor))
        return om_fold_cast(at, om_fold_pair(at, OM_OP_Mul, OM_FLOAT, size, scale), OM_INT64);
    // ONNX Runtime multiplies in float, and ONNX's inference has come to do so in double.
    double wide = floor((double)size->number * factor);
    double narrow = floorf((float)size->number * (float)factor);
    at->disputed |= wide != narrow;
    if (wide >= 1e9)
        return NULL;
    return om_dim_real(at->dims, at->observer && om_loaders_are_new(at->observer) ? wide : narrow);
}

// One scale for all the axes, so that none passes its size or none falls short of it.
static void keep_aspect(om_infer *at, om_list *target, const om_shape *x, const int *axes,
                        bool not_larger) {
    double scale = not_larger ? INFINITY : 0;
    bool known = target->fixed;
    for (int i = 0; i < target->count && known; i++) {
        om_dim size = x->dims[axes[i]];
        known = om_dim_fixed(size) && size->number > 0;
        double ratio = known ? (double)target->items[i]->number / (double)size->number : 0;
        scale = not_larger ? fmin(scale, ratio) : fmax(scale, ratio);
    }
    for (int i = 0; i < target->count; i++) {
        double size = known ? scale * (double)x->dims[axes[i]]->number : 0;
        bool tie = fabs(size - floor(size) - 0.5) < 1e-3;
        target->items[i] = known && !tie ? om_dim_real(at->dims, round(size)) : NULL;
    }
}

// onnx.checker does not read the constants of an enclosing graph, so it cannot tell the length of a
// Slice by them. Looks at up to `*budget` values.
static bool is_cut_by_outer_bounds(const om_value *list, int *budget) {
    const om_node *node = list ? list->producer : NULL;
    const om_decl *decl = list ? list->decl : NULL;
    if (!node || --*budget < 0 || (decl && decl->rank == 1 && decl->dims[0].has_size))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_value *input = node->inputs[i];
        if (node->op == OM_OP_Slice && i > 0 && input && input->graph != node->graph)
            return true;
        if ((node->op == OM_OP_Concat || node->op == OM_OP_Cast) &&
            is_cut_by_outer_bounds(input, budget))
            return true;
    }
    return false;
}

// ONNX's inference takes sizes of unknown length for an empty list.
static void need_visible_length(om_infer *at, const om_list *target) {
    const om_value *given = om_node_input(at->node, 3);
    const om_shape *sizes = om_in(at, 3), *scales = om_in(at, 2);
    if (!given || om_value_tensor(given))
        return;
    at->disputed = true;
    if (!at->observer || !sizes || sizes->rank != 1 || (scales && scales->data && scales->count))
        return;
    if (target->count <= 0 || is_cut_by_outer_bounds(given, &(int){32}))
        om_refuse(at, OM_CODE_SHAPE_MISMATCH, target->count <= 0 ? OM_FAILS_LOAD : OM_BY_CHECKER,
                  " is given a list of sizes whose length loaders cannot see");
}

void om_rule_resize(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list scales, target;
    bool old = at->node->op == OM_OP_Upsample || om_since(at) < 11;
    for (size_t i = old ? 1 : 2; i <= 3; i++)
        if (om_in(at, i) && om_small_count(om_in(at, i)->rank, om_in(at, i)->dims) != 0)
            om_need_vector(at, i == 3 ? om_fails_unless_constant(at, i) : OM_FAILS_RUN, i);
    om_in_list(at, "scales", old ? 1 : 2, &scales);
    om_in_list(at, NULL, 3, &target);
    if (!x)
        return;
    om_give_rank(at, 0, x->rank);
    int axes[OM_MAX_FOLDED], count = chosen_axes(at, OM_FAILS_ALL, x->rank, axes);
    need_visible_length(at, &target);
    if (old && scales.count == 0)
        om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_ALL, " has an empty list as its scales");
    if (scales.count > 0 && target.count > 0)
        om_refuse(at, OM_CODE_SHAPE_MISMATCH, om_since(at) < 13 ? OM_FAILS_RUN : OM_FAILS_ALL,
                  " is given both scales and sizes, but takes just one of them");
    om_list *given = target.count > 0 ? &target : &scales;
    unsigned fails = given == &target ? OM_FAILS_ALL : om_fails_if_constant(at, old ? 1 : 2);
    if (count < 0 || given->count <= 0 || at->refused ||
        !om_need_equal(at, fails, om_number(at, given->count),
                       given == &target ? "sizes" : "scales", om_number(at, count),
                       "axes to resize"))
        return;
    om_str policy = om_attr_string(at->node, "keep_aspect_ratio_policy", "stretch");
    if (given == &target && !om_str_is(policy, "stretch"))
        keep_aspect(at, &target, x, axes, om_str_is(policy, "not_larger"));
    // Runtimes disagree on whether the region of interest changes a scaled size.
    if (given == &scales &&
        om_str_is(om_attr_string(at->node, "coordinate_transformation_mode", ""),
                  "tf_crop_and_resize"))
        return;
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    for (int i = 0; i < count; i++)
        sizes[axes[i]] =
            given == &target ? target.items[i] : scale_size(at, sizes[axes[i]], scales.items[i]);
    om_give(at, 0, x->rank, sizes);
}

void om_rule_depth_space(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 4, 4);
    om_dim block = om_attr_size(at, "blocksize"), area = om_dim_mul(at->dims, block, block);
    om_dim sizes[4] = {om_size(x, 0)};
    bool to_space = at->node->op == OM_OP_DepthToSpace;
    sizes[1] = to_space ? om_need_multiple(at, OM_FAILS_NEW_ALL, om_size(x, 1), "channels", area,
                                           "entries in a block")
                        : om_dim_mul(at->dims, om_size(x, 1), area);
    for (int i = 2; i < 4; i++)
        sizes[i] = to_space ? om_dim_mul(at->dims, om_size(x, i), block)
                            : om_need_multiple(at, OM_FAILS_NEW_ALL, om_size(x, i),
                                               i == 2 ? "rows" : "columns", block, "in a block");
    om_give(at, 0, 4, sizes);
}

void om_rule_center_crop_pad(om_infer *at) {
    const om_shape *x = om_in(at, 0);
    om_list target;
    om_in_list(at, NULL, 1, &target);
    unsigned fails = om_fails_if_fixed(&target);
    om_need_vector(at, OM_FAILS_RUN, 1);
    int axes[OM_MAX_FOLDED], count = x ? chosen_axes(at, fails, x->rank, axes) : -1;
    if (count < 0)
        return;
    bool known = om_need_equal(at, fails, om_size(om_in(at, 1), 0), "sizes", om_number(at, count),
                               "axes to crop") &&
                 target.count == count;
    om_sizes sizes;
    om_copy_sizes(sizes, x);
    for (int i = 0; i < count; i++)
        sizes[axes[i]] = known ? target.items[i] : NULL;
    om_give(at, 0, x->rank, sizes);
}

void om_rule_col2im(om_infer *at) {
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 3, 3);
    om_list image, block;
    om_need_vector(at, OM_FAILS_ALL, 1);
    om_need_vector(at, OM_FAILS_ALL, 2);
    om_in_list(at, NULL, 1, &image);
    om_in_list(at, NULL, 2, &block);
    if (image.count < 0)
        return;
    om_need_equal(at, OM_FAILS_ALL, om_number(at, image.count), "image sizes",
                  om_size(om_in(at, 2), 0), "block sizes");
    static const char *const LISTS[] = {"strides", "dilations", "pads"};
    for (size_t i = 0; i < OM_COUNT(LISTS); i++)
        if (om_node_attr(at->node, LISTS[i]))
            om_need_equal(at, OM_FAILS_ALL, om_number(at, (int64_t)om_attr_count(at, LISTS[i])),
                          LISTS[i], om_number(at, i == 2 ? 2 * image.count : image.count),
                          "are needed for its image");
    for (int i = 0; i < block.count; i++)
        if (block.items[i] && block.items[i]->most < 1)
            om_refuse(at, OM_CODE_BAD_SIZE, OM_FAILS_NEW_ALL, " has a block size of %s",
                      om_text_of(at, block.items[i]));
    om_dim area = block.count < 0 ? NULL : om_dim_product(at->dims, block.items, block.count);
    om_sizes sizes = {om_size(x, 0), om_need_multiple(at, OM_FAILS_RUN, om_size(x, 1), "rows", area,
                                                      "entries in a block")};
    for (int i = 0; i < image.count; i++)
        sizes[i + 2] = image.items[i];
    om_give(at, 0, image.count + 2, sizes);
}

void om_rule_grid_sample(om_infer *at) {
    int least = om_since(at) < 20 ? 4 : 3, most = om_since(at) < 20 ? 4 : OM_MAX_SHAPE_RANK;
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, least, most);
    const om_shape *grid =
        om_need_rank(at, OM_FAILS_ALL, 1, x ? x->rank : least, x ? x->rank : most);
    int rank = x ? x->rank : grid ? grid->rank : -1;
    if (rank < 0 || at->refused)
        return;
    om_need_equal(at, om_since(at) < 20 ? OM_FAILS_RUN : OM_FAILS_ALL, om_size(grid, -1),
                  "coordinates for each point", om_number(at, rank - 2), "spatial axes");
    om_sizes sizes = {
        om_need_equal(at, OM_FAILS_ALL, om_size(x, 0), "images", om_size(grid, 0), "grids"),
        om_size(x, 1)};
    for (int i = 2; i < rank; i++)
        sizes[i] = om_size(grid, i - 1);
    om_give(at, 0, rank, sizes);
}

void om_rule_affine_grid(om_infer *at) {
    om_list size;
    om_need_vector(at, OM_FAILS_ALL, 1);
    om_in_list(at, NULL, 1, &size);
    if (size.count != 4 && size.count != 5) {
        if (size.count >= 0)
            om_refuse(at, OM_CODE_SHAPE_MISMATCH, OM_FAILS_ALL, " has %d sizes, but takes 4 or 5",
                      size.count);
        return;
    }
    om_need_shape(at, OM_FAILS_RUN, 0,
                  OM_SIZES(NULL, om_number(at, size.count - 2), om_number(at, size.count - 1)));
    om_sizes sizes = {size.items[0] || at->observer ? size.items[0] : om_size(om_in(at, 0), 0)};
    for (int i = 2; i < size.count; i++)
        sizes[i - 1] = size.items[i];
    sizes[size.count - 1] = om_number(at, size.count - 2);
    om_give(at, 0, size.count, sizes);
}

void om_rule_roi(om_infer *at) {
    bool align = at->node->op == OM_OP_RoiAlign;
    const om_shape *x = om_need_rank(at, OM_FAILS_ALL, 0, 4, 4);
    const om_shape *regions = om_need_rank(at, OM_FAILS_ALL, 1, 2, 2);
    om_need_shape(at, om_since(at) < 22 ? OM_FAILS_RUN : OM_FAILS_NEW_ALL, 1,
                  OM_SIZES(NULL, om_number(at, align ? 4 : 5)));
    om_need_vector(at, OM_FAILS_ALL, 2);
    om_dim count = om_need_equal(at, OM_FAILS_ALL, om_size(regions, 0), "regions",
                                 om_size(om_in(at, 2), 0), "batch indices");
    int64_t height =
        align ? om_attr_int(at->node, "output_height", 1) : om_attr_at(at, "pooled_shape", 0, -1);
    int64_t width =
        align ? om_attr_int(at->node, "output_width", 1) : om_attr_at(at, "pooled_shape", 1, -1);
    om_give(at, 0, OM_SIZES(count, om_size(x, 1), om_number(at, height), om_number(at, width)));
}

void om_rule_image_decoder(om_infer *at) {
    om_need_vector(at, OM_FAILS_ALL, 0);
    bool gray = om_str_is(om_attr_string(at->node, "pixel_format", "RGB"), "Grayscale");
    om_give(at, 0, OM_SIZES(NULL, NULL, om_number(at, gray ? 1 : 3)));
}
