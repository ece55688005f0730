// torch.onnx.export(..., dynamo=False), which was the only exporter before PyTorch 2.1.
#include "exporters/exporter.h"

static om_value *operand(const om_scene *s, size_t index) {
    return s->group->operands[index].source;
}

static om_kind kind_was(const om_value *value) {
    return value ? om_type_kind(value->meant->was) : OM_KIND_OTHER;
}

// masked_fill always casts its mask to bool, and `where` only one that is not.
static bool is_masked_fill(om_scene *s) {
    om_value *const *inputs = s->node->inputs;
    s->elem = om_type_elem(operand(s, s->group->count - 1)->type);
    return om_is_cast(inputs[0]) && inputs[0]->producer->inputs[0]->type == OM_BOOL &&
           inputs[1]->meant->strength != OM_TENSOR && inputs[2]->meant->strength == OM_TENSOR;
}

typedef om_elem fill_reader(const om_scene *s, const om_value *fill);

// Promotes the operands, with the type that `read` gives, if any, for each float fill among them.
static bool reads_fills(om_scene *s, fill_reader *read) {
    bool found = false, is_mixed = false;
    om_elem promoted = OM_UNKNOWN;
    for (size_t i = 0; i < s->group->count; i++) {
        const om_value *value = operand(s, i);
        bool is_fill = value->type == OM_FLOAT && value->producer &&
                       value->producer->op == OM_OP_ConstantOfShape &&
                       om_is_whole_constant(s->ctx, value);
        om_elem own = is_fill ? read(s, value) : OM_UNKNOWN;
        om_elem elem = own ? own : om_type_elem(value->type);
        promoted = promoted ? om_promote(promoted, elem) : elem;
        found |= own != OM_UNKNOWN;
        is_mixed |= s->group->operands[i].value->type != s->group->operands[0].value->type;
    }
    s->elem = promoted;
    return found && is_mixed && promoted;
}

static om_elem type_of_model(const om_scene *s, const om_value *fill) {
    const om_node *shape = fill->producer->inputs[0]->producer;
    om_type type = shape && shape->op == OM_OP_Shape ? shape->inputs[0]->type : 0;
    (void)s;
    return type != OM_FLOAT && om_type_is_tensor(type) ? om_type_elem(type) : OM_UNKNOWN;
}

static om_elem type_of_output(const om_scene *s, const om_value *fill) {
    (void)fill;
    return s->node->outputs[0]->meant->expected;
}

static om_elem type_of_number(const om_scene *s, const om_value *fill) {
    double number;
    return om_read_fill(s->ctx, fill, &number) && number != 0 && number != 1 ? OM_INT64
                                                                             : OM_UNKNOWN;
}

static bool is_before_2_0(const om_scene *s) {
    return om_str_starts(s->node->graph->model->producer_version, "1.") ||
           om_str_starts(s->node->graph->model->graph->name, "torch");
}

// A scripted zeros_like(x), ones_like or full_like was float, whatever x was.
static bool is_like_fill(om_scene *s) {
    return reads_fills(s, type_of_model) &&
           (is_before_2_0(s) || s->elem == s->node->outputs[0]->meant->expected);
}

// So was x.new_zeros(size), which only the declared output can tell from torch.zeros(size).
static bool is_new_fill(om_scene *s) {
    s->is_less_likely = true;
    return !reads_fills(&(om_scene){.ctx = s->ctx, .group = s->group}, type_of_number) &&
           reads_fills(s, type_of_output) && is_before_2_0(s) &&
           s->elem == s->node->outputs[0]->meant->expected;
}

// torch.full(size, 7) is exported as a float tensor, whatever the number was.
static bool is_number_fill(om_scene *s) {
    return reads_fills(s, type_of_number);
}

// Old releases cast an operand to the type of a Python float, or of the wrong tensor. A declared
// output that no operator on the way explains still has the program's type.
static bool contradicts_output(om_scene *s) {
    const om_meant *result = s->node->outputs[0]->meant;
    s->elem = result->expected;
    return result->is_contradicted && om_type_kind(result->was) == OM_KIND_FLOATING &&
           om_type_kind(s->elem) == OM_KIND_FLOATING && s->elem != result->was;
}

// It writes 1.0 - x as -x + 1.0, and negates before it promotes.
static bool is_reversed_subtraction(om_scene *s) {
    const om_node *cast = om_only_user(s->uses, s->node);
    const om_node *sum = cast && cast->op == OM_OP_Cast ? om_only_user(s->uses, cast) : NULL;
    bool wraps = s->elem == OM_UINT8;
    s->elem = OM_INT64;
    return wraps && sum && sum->op == OM_OP_Add && kind_was(cast->outputs[0]) == OM_KIND_FLOATING;
}

// arange(n) is exported in float if n seemed to be one.
static bool counts_to_a_size(om_scene *s) {
    for (size_t i = 0; i < s->group->count; i++) {
        const om_value *source = om_cast_source(operand(s, i));
        if (om_type_kind(source->type) != OM_KIND_INTEGER && !om_is_whole_constant(s->ctx, source))
            return false;
    }
    s->elem = OM_INT64;
    return s->lost_int && kind_was(s->node->inputs[0]) == OM_KIND_FLOATING;
}

// It leaves out the int() around a 0-d mask.
static bool is_mask_and_flag(om_scene *s) {
    bool on_masks = s->elem == OM_BOOL && s->group->count == 2;
    s->elem = OM_INT64;
    s->is_less_likely = true;
    return on_masks && om_node_is(s->node, OM_KEEPS_WHOLE) &&
           (operand(s, 0)->meant->strength == OM_SCALAR) !=
               (operand(s, 1)->meant->strength == OM_SCALAR);
}

// It writes atan2 as Atan(a / b) without making the division a true one.
static bool is_atan2(om_scene *s) {
    const om_node *user = om_only_user(s->uses, s->node);
    if (user && user->op == OM_OP_Cast && kind_was(user->outputs[0]) != OM_KIND_FLOATING)
        user = om_only_user(s->uses, user);
    if (om_type_kind(s->elem) != OM_KIND_FLOATING)
        s->elem = s->node->outputs[0]->meant->was == OM_DOUBLE ? OM_DOUBLE : OM_FLOAT;
    return user && user->op == OM_OP_Atan;
}

// Before opset 11 it writes gather as the sum of a product with a one-hot tensor.
static bool sums_one_hot(om_scene *s) {
    enum { DEPTH = 5 };
    const om_node *node = s->node->inputs[0]->producer;
    for (int depth = 1; depth < DEPTH && node; depth++)
        if (node->op == OM_OP_Cast || node->op == OM_OP_Mul || node->op == OM_OP_And)
            node = node->inputs[node->input_count - 1]->producer;
    return node && node->op == OM_OP_OneHot;
}

// It writes a product as And when it believes that both operands are bool.
static bool is_product(om_scene *s) {
    return s->group->is_tainted && s->elem && s->elem != OM_BOOL &&
           s->node->inputs[0]->meant->was == OM_BOOL && s->node->inputs[1]->meant->was == OM_BOOL;
}

// While they took only floats, it ended max, min, clamp and relu with a Cast to the first operand's
// type. That is right where the other operands are whole numbers that it made floats.
static bool restores_first_type(om_scene *s) {
    static const uint8_t INTEGERS_SINCE[OM_OP_COUNT] = {
        [OM_OP_Max] = 12, [OM_OP_Min] = 12, [OM_OP_Clip] = 12, [OM_OP_Relu] = 14};
    const om_value *source = om_cast_source(s->node->outputs[0]);
    const om_node *node = source->producer;
    om_type target = s->node->outputs[0]->meant->was;
    if (!node || !node->schema || node->schema->since >= INTEGERS_SINCE[node->op] ||
        source->type == target)
        return false;
    const om_meant *first = om_cast_source(node->inputs[0])->meant;
    bool widened = first->cause != NULL;
    if (!source->meant->cause && !widened)
        return false;
    for (uint32_t i = 1; i < node->input_count; i++) {
        const om_value *other = node->inputs[i] ? om_cast_source(node->inputs[i]) : NULL;
        bool was_made_float = other && other != node->inputs[i] && other->type == target;
        widened |= other && !was_made_float && !om_is_whole_constant(s->ctx, other);
    }
    return widened && first->was == target;
}

// The same Cast, where no repair has come before it.
static bool ends_in_first_type(om_scene *s) {
    om_value *cast = s->node->outputs[0];
    const om_node *node = om_cast_source(cast)->producer;
    if (!node || (node->op != OM_OP_Max && node->op != OM_OP_Min) || node->schema->since >= 12 ||
        node->input_count != 2 || !om_is_cast(node->inputs[0]) ||
        om_cast_source(node->inputs[0])->type != cast->type)
        return false;
    om_promotion promotion = {0};
    for (size_t i = 0; i < 2; i++) {
        const om_value *source = om_cast_source(node->inputs[i]);
        om_promotion_add(&promotion, om_type_elem(source->type), source->meant->strength);
    }
    return om_type_kind(om_promotion_result(&promotion, true)) == OM_KIND_FLOATING &&
           om_type_kind(cast->type) != OM_KIND_FLOATING && !om_value_tensor(node->inputs[1]);
}

// For a few operators it casts an operand down, where PyTorch promotes.
static bool narrows_operand(om_scene *s) {
    om_value *cast = s->node->outputs[0];
    const om_node *user = s->use.node;
    const om_value *source = om_cast_source(cast), *result = user ? om_node_output(user, 0) : NULL;
    om_elem from = om_type_elem(source->type), to = om_type_elem(cast->type);
    om_elem promoted = om_promote(from, to);
    if (!result || !promoted || promoted == to || (source->meant->is_plain && to != OM_BOOL))
        return false;
    // It takes a 0-d tensor for a Python number, even beside another 0-d tensor.
    if (source->meant->strength == OM_SCALAR && result->meant->strength == OM_SCALAR)
        return om_node_is(user, OM_CAST_FOR) && !om_node_is(source->producer, OM_CAST_FOR);
    if (source->meant->strength != OM_TENSOR && om_type_kind(from) == om_type_kind(to))
        return false;
    // No program casts a number to bool to compute with it, but x << 1 on a mask is exported so.
    if (source->meant->is_plain && om_node_is(user, OM_CAST_FOR))
        return true;
    // clamp casts its bounds, a tensor bound twice over, and outer its second operand.
    bool is_doubled = s->node->inputs[0] != source;
    bool is_outer = user->op == OM_OP_Einsum && user->input_count == 2 &&
                    om_str_is(om_attr_string(user, "equation", ""), "i,j->ij");
    return s->use.index > 0 && (is_doubled || is_outer || user->op == OM_OP_Clip);
}

static bool is_stepped_arange(om_scene *s) {
    const om_node *user = om_only_user(s->uses, s->node), *quotient = s->size->producer;
    if (!user || user->op != OM_OP_NonZero || !quotient || quotient->op != OM_OP_Div)
        return false;
    const om_node *span = om_cast_source(quotient->inputs[0])->producer;
    return span && span->op == OM_OP_Sub;
}

static bool meets_cast_to_float(om_scene *s) {
    const om_node *user = om_only_user(s->uses, s->node);
    for (uint32_t i = 0; om_node_is(user, OM_CAST_FOR) && i < user->input_count; i++)
        if (user->inputs[i] && user->inputs[i]->type == OM_FLOAT &&
            om_cast_source(user->inputs[i])->type != OM_FLOAT)
            return s->node->outputs[0]->type == OM_FLOAT;
    return false;
}

// clang-format off
static const om_habit HABITS[] = {
    {OM_ASK_TYPE, OM_OP_Where, is_masked_fill,
     .program = "x[mask] = value", .rival = "torch.where(mask, value, x)"},
    {OM_ASK_TYPE, OM_OP_OTHER, is_like_fill,
     .program = "torch.zeros_like(x) or the like", .rival = "torch.zeros(x.shape), which is float"},
    {OM_ASK_TYPE, OM_OP_OTHER, is_new_fill,
     .program = "torch.zeros(size), which is float", .rival = "x.new_zeros(size) or the like"},
    {OM_ASK_TYPE, OM_OP_OTHER, is_number_fill,
     .program = "torch.full(size, 7), with an int", .rival = "torch.full(size, 7.0), with a float"},
    {OM_ASK_TYPE, OM_OP_Neg, is_reversed_subtraction,
     .program = "1.0 - x", .rival = "-x + 1.0, where -x wraps around"},
    {OM_ASK_TYPE, OM_OP_Range, counts_to_a_size, .skips_casts = true,
     .program = "torch.arange(n)", .rival = "torch.arange(n, dtype=torch.float)"},
    {OM_ASK_TYPE, OM_OP_OTHER, is_mask_and_flag,
     .program = "arithmetic on two masks", .rival = "arithmetic on a mask and int(flag)"},
    {OM_ASK_TYPE, OM_OP_Div, is_atan2, .program = "torch.atan2(a, b)"},
    {OM_ASK_TYPE, OM_OP_ReduceSum, sums_one_hot, .program = "x.gather(axis, index)"},
    {OM_ASK_OPERATOR, OM_OP_And, is_product, .op_type = "Mul",
     .program = "count * mask", .rival = "count.logical_and(mask)"},
    {OM_ASK_CAST, OM_OP_Cast, restores_first_type,
     .program = "torch.max(a, b)", .rival = "torch.max(a, b).to(a.dtype)"},
    {OM_ASK_CAST, OM_OP_Cast, contradicts_output,
     .fault = "a Cast gives another float type than the program had, as the output's type shows",
     .program = "a program with no conversion here", .rival = "a wrong declaration"},
    {OM_ASK_NARROWING, OM_OP_Cast, ends_in_first_type, .program = "torch.max(a, b)"},
    {OM_ASK_NARROWING, OM_OP_Cast, narrows_operand, .program = "a.clamp(min=b)"},
    {OM_ASK_SIZE, OM_OP_ConstantOfShape, is_stepped_arange,
     .doubt = "this may be the length of an arange with a step, which rounds up and may be of "
              "floats"},
    {OM_ASK_SIZE, OM_OP_ConstantOfShape, meets_cast_to_float,
     .doubt = "the tensor of this size is float; x.new_zeros and x.new_ones are exported so too, "
              "though they have the type of x"},
    {0},
};
// clang-format on

const om_exporter om_torchscript = {
    .name = "PyTorch (TorchScript)",
    .framework = "PyTorch",
    .producer = "pytorch",
    .graphs = {"main_graph", "torch_jit", "torch-jit-export"},
    .cast = ".to()",
    .source_lines = "export again with torch.onnx.export(..., verbose=True)",
    .name_axes = "export with dynamic_axes for these axes",
    .keep_sizes = "keep sizes as tensors while tracing: x.size(0) for len(x), no int(), float() or "
                  ".item() on a size, and no NumPy; or export with dynamo=True",
    .manners = OM_PROMOTE | OM_TRUST_BELIEFS | OM_DROP_INT,
    .habits = HABITS,
};
