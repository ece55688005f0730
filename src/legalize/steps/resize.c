// Steps of the operators that sample an image.
#include "legalize/steps/steps.h"

static const char COORDINATES[] = "coordinate_transformation_mode";

static bool is_nearest(const om_node *node) {
    return om_string_is(node, "mode", "nearest", "nearest");
}

static void insert_roi(om_builder *b, om_node *resize) {
    om_value *scales = resize->inputs[1];
    om_node_set_input(resize, 2, scales);
    om_node_set_input(resize, 1, b->opset < 13 ? om_floats(b, NULL, 0) : NULL);
}

static void use_old_sampling(om_node *resize, const char *rounding) {
    om_set_string(resize, COORDINATES, "asymmetric");
    if (is_nearest(resize))
        om_set_string(resize, "nearest_mode", rounding);
}

// Upsample never shrinks, so its nearest neighbour is always the one below.
void om_up_upsample(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    om_node_set_op(node, "Resize");
    node->schema = om_schema_find(NULL, node->domain, node->op_type, b->opset < 11 ? 10 : 11);
    if (b->opset >= 11) {
        insert_roi(b, node);
        use_old_sampling(node, "floor");
    }
}

typedef struct directions {
    bool shrinks, grows;
} directions;

static directions directions_of(om_builder *b, const om_value *scales) {
    om_numbers numbers;
    if (!om_fact_numbers(b->facts, scales, &numbers))
        return (directions){true, true};
    directions found = {0};
    for (size_t i = 0; i < numbers.count; i++) {
        found.shrinks |= numbers.reals[i] < 1;
        found.grows |= numbers.reals[i] > 1;
    }
    return found;
}

// Moves the shrinking of the node's axes to a Resize of its own, in front of it.
static void shrink_first(om_builder *b) {
    om_node *node = b->node;
    om_value *scales = node->inputs[1], *one = om_scalar(b, OM_FLOAT, 1);
    om_value *below = OM_MAKE(b, "Min", scales, one);
    om_value *shrunk = OM_MAKE(b, "Resize", node->inputs[0], NULL, below);
    use_old_sampling(shrunk->producer, "ceil");
    om_node_set_input(node, 0, shrunk);
    om_node_set_input(node, 1, OM_MAKE(b, "Max", scales, one));
}

// At opset 10 the nearest neighbour is the one above along an axis that shrinks, else the one
// below.
void om_up_resize_11(om_builder *b, const om_version_step *step) {
    (void)step;
    om_node *node = b->node;
    // A node that has the new attributes lacks only the roi.
    if (!om_node_own_attr(node, COORDINATES) && !om_node_own_attr(node, "nearest_mode")) {
        directions scaling = is_nearest(node) ? directions_of(b, node->inputs[1]) : (directions){0};
        if (scaling.shrinks && scaling.grows)
            shrink_first(b);
        use_old_sampling(node, scaling.shrinks && !scaling.grows ? "ceil" : "floor");
    }
    insert_roi(b, node);
}

static bool samples_the_old_way(om_builder *b) {
    const om_node *node = b->node;
    if (om_node_input(node, 3) || !om_string_is(node, COORDINATES, "", "asymmetric"))
        return false;
    if (!is_nearest(node))
        return om_string_is(node, "mode", "", "linear");
    directions scaling = directions_of(b, node->inputs[2]);
    return (!scaling.shrinks && om_string_is(node, "nearest_mode", "", "floor")) ||
           (!scaling.grows && om_string_is(node, "nearest_mode", "", "ceil"));
}

void om_down_resize_11(om_builder *b, const om_version_step *step) {
    static const char *const NEWER[] = {COORDINATES, "nearest_mode", "cubic_coeff_a",
                                        "exclude_outside", "extrapolation_value"};
    if (!samples_the_old_way(b)) {
        om_obstruct(b, "its way of sampling needs opset %d", step->since);
        return;
    }
    for (size_t i = 0; i < OM_COUNT(NEWER); i++)
        om_node_remove_attr(b->node, NEWER[i]);
    om_node_set_input(b->node, 1, b->node->inputs[2]);
    b->node->input_count = 2;
}

void om_up_resize_13(om_builder *b, const om_version_step *step) {
    om_node *node = b->node;
    // An empty tensor stood for no scales. ONNX Runtime still takes that; other readers do not.
    const om_tensor *scales = om_value_tensor(om_node_input(node, 2));
    if (scales && om_node_input(node, 3) && om_tensor_count(scales) == 0)
        om_node_set_input(node, 2, NULL);
    if (!om_string_is(node, COORDINATES, "", "tf_half_pixel_for_nn"))
        return;
    // That is half_pixel plus one half, so rounding it down is rounding half_pixel's half up.
    if (!is_nearest(node) || !om_string_is(node, "nearest_mode", "", "floor"))
        om_obstruct(b, "opset %d has no tf_half_pixel_for_nn", step->since);
    om_set_string(node, COORDINATES, "half_pixel");
    om_set_string(node, "nearest_mode", "round_prefer_ceil");
}

void om_down_resize_13(om_builder *b, const om_version_step *step) {
    (void)step;
    for (size_t input = b->opset < 11 ? 2 : 1; input <= 2; input++)
        if (!om_node_input(b->node, input))
            om_node_set_input(b->node, input, om_floats(b, NULL, 0));
}

void om_down_resize_19(om_builder *b, const om_version_step *step) {
    if (om_string_is(b->node, COORDINATES, "", "half_pixel_symmetric"))
        om_obstruct(b, "half_pixel_symmetric needs opset %d", step->since);
}

void om_up_roi_align(om_builder *b, const om_version_step *step) {
    (void)step;
    om_set_string(b->node, COORDINATES, "output_half_pixel");
}

void om_down_roi_align(om_builder *b, const om_version_step *step) {
    if (!om_string_is(b->node, COORDINATES, "half_pixel", "output_half_pixel"))
        om_obstruct(b, "half_pixel needs opset %d", step->since);
    om_node_remove_attr(b->node, COORDINATES);
}

static void rename_mode(om_node *node, const char *from, const char *to) {
    if (om_string_is(node, "mode", "", from))
        om_set_string(node, "mode", to);
}

void om_up_grid_sample(om_builder *b, const om_version_step *step) {
    (void)step;
    rename_mode(b->node, "bilinear", "linear");
    rename_mode(b->node, "bicubic", "cubic");
}

void om_down_grid_sample(om_builder *b, const om_version_step *step) {
    int rank = om_fact_rank(b->facts, b->node->inputs[0]);
    if (rank < 0)
        rank = om_known_rank(b, 1);
    if (rank != 4)
        om_obstruct(b, "sampling anything but images needs opset %d", step->since);
    rename_mode(b->node, "linear", "bilinear");
    rename_mode(b->node, "cubic", "bicubic");
}
