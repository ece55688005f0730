// tf2onnx, which also stands behind Keras's model.export(format="onnx").
#include "exporters/exporter.h"

// It casts the operands of Equal to a type that the opset has, strings too. The names of the nodes
// that it adds have a double underscore, unlike that of tf.strings.to_number.
static bool parses_compared_string(om_scene *s) {
    const om_value *result = s->node->outputs[0];
    if (s->node->inputs[0]->type != OM_STRING || om_str_find(result->name, "__") == SIZE_MAX)
        return false;
    om_use_list uses = om_uses_of(s->uses, result);
    for (size_t i = 0; i < uses.count; i++)
        if (!uses.items[i].node || uses.items[i].node->op != OM_OP_Equal)
            return false;
    return uses.count > 0;
}

// TensorFlow interpolates in float, and gives float, whatever the image is.
static bool interpolates_other_floats(om_scene *s) {
    bool is_other = om_type_kind(s->elem) == OM_KIND_FLOATING && s->elem != OM_FLOAT;
    s->elem = OM_FLOAT;
    return is_other && s->node->outputs[0]->meant->expected == OM_FLOAT &&
           !om_str_is(om_attr_string(s->node, "mode", "nearest"), "nearest");
}

// clang-format off
static const om_habit HABITS[] = {
    {OM_ASK_CAST, OM_OP_Cast, parses_compared_string, .is_silent = true,
     .fault = "strings are cast to numbers to compare them, which fails on any other text"},
    {OM_ASK_TYPE, OM_OP_Resize, interpolates_other_floats, .program = "tf.image.resize"},
    {0},
};
// clang-format on

const om_exporter om_tf2onnx = {
    .name = "tf2onnx",
    .framework = "TensorFlow",
    .producer = "tf2onnx",
    .graphs = {"*tf2onnx*"},
    .outputs = {"*:0"},
    .cast = "tf.cast",
    .unconverted = "convert with a newer tf2onnx and a higher --opset, or use other operations",
    .name_axes = "give these axes the size None in the input signature",
    .keep_sizes = "take sizes from tf.shape(x), and not from x.shape",
    .habits = HABITS,
};
