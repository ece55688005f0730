#include "ops/origin.h"

#include "ir/shape.h"
#include "ops/promote.h"
#include "ops/schema.h"

#include <math.h>

enum { MOST_VISITS = 128, MOST_READ = 1 << 12 };

typedef struct trace {
    bool (*is_source)(const om_value *value);
    bool through_sizes;
    const om_value *seen[MOST_VISITS];
    size_t count;
} trace;

// Sizes take few nodes to compute, so a longer way back is one through data.
static bool reaches_source(trace *t, const om_value *value) {
    for (size_t i = 0; i < t->count; i++)
        if (t->seen[i] == value)
            return false;
    if (!value || (value->shape && value->shape->count == 1 && om_known_int(value, &(int64_t){0})))
        return false;
    const om_node *maker = value->producer;
    if (!maker || maker->has_graphs || t->count == MOST_VISITS)
        return t->is_source(value);
    t->seen[t->count++] = value;
    if (!t->through_sizes && (maker->op == OM_OP_Shape || maker->op == OM_OP_Size))
        return false;
    uint32_t count = maker->op == OM_OP_CastLike ? 1 : maker->input_count;
    for (uint32_t i = 0; i < count; i++)
        if (reaches_source(t, maker->inputs[i]))
            return true;
    return false;
}

static bool is_data(const om_value *value) {
    return !value->initializer && !value->graph->function;
}

bool om_depends_on_data(const om_value *value) {
    return reaches_source(&(trace){.is_source = is_data}, value);
}

bool om_depends_on_inputs(const om_value *value) {
    return reaches_source(&(trace){.is_source = is_data, .through_sizes = true}, value);
}

static bool is_carried(const om_value *value) {
    const om_node *owner = value->graph->owner;
    return value->kind == OM_VALUE_INPUT && owner && owner->op == OM_OP_Loop;
}

static bool is_chosen(const om_value *value) {
    return value->producer && value->producer->op == OM_OP_If;
}

bool om_depends_on_control(const om_value *value) {
    trace t = {.is_source = is_chosen};
    if (reaches_source(&t, value)) {
        // A drafted value is in no graph of the model yet, so its operands tell where it will be.
        for (size_t i = 0; i < t.count; i++)
            if (t.seen[i]->graph->owner)
                return true;
    }
    return reaches_source(&(trace){.is_source = is_carried}, value);
}

om_stretch om_stretch_of(const om_node *node, size_t index) {
    const om_value *operand = node->inputs[index];
    const om_shape *own = operand->shape;
    om_stretch found = OM_KEEPS_SHAPE;
    if (!own || (operand->producer && operand->producer->op == OM_OP_Expand))
        return found;
    bool is_lone = om_small_count(own->rank, own->dims) == 1;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const om_shape *other = node->inputs[i]->shape;
        for (int back = 1; other && back <= other->rank; back++) {
            if (om_dim_is(other->dims[other->rank - back], 1) ||
                (back <= own->rank && !om_dim_is(own->dims[own->rank - back], 1)))
                continue;
            if (back <= own->rank && !is_lone)
                return OM_STRETCHES_AXIS;
            found = OM_REPEATS_WHOLE;
        }
    }
    return found;
}

typedef struct range {
    double least, most;
} range;

static range range_of_type(om_type type) {
    const om_elem_info *info = om_elem_about(om_type_elem(type));
    if (info->kind != OM_KIND_INTEGER)
        return info->kind == OM_KIND_BOOL ? (range){0, 1} : (range){-INFINITY, INFINITY};
    double limit = ldexp(1, info->digits);
    return (range){info->is_signed ? -limit : 0, limit - 1};
}

static bool is_within(range inner, range outer) {
    return inner.least >= outer.least && inner.most <= outer.most;
}

static range joined(range a, range b) {
    return (range){fmin(a.least, b.least), fmax(a.most, b.most)};
}

static range range_of(const om_value *value, int *visits);

// Where the result is an element of an operand of its type, or Pad's or Trilu's zero.
static range range_of_choice(const om_node *node, int *visits) {
    range all = {0, 0};
    for (uint32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] &&
            om_schema_input(node->schema, i)->var == node->schema->outputs[0].var)
            all = joined(all, range_of(node->inputs[i], visits));
    return all;
}

static range range_by_maker(const om_node *node, int *visits) {
    static const range ANY = {-INFINITY, INFINITY};
    om_op op = node->op;
    if (op == OM_OP_Cast)
        return range_of(node->inputs[0], visits);
    if (op == OM_OP_Mod) {
        range divisor = range_of(node->inputs[1], visits);
        bool has_its_sign = !om_attr_int(node, "fmod", 0) && divisor.least >= 0;
        return has_its_sign ? (range){0, divisor.most - 1} : range_of_choice(node, visits);
    }
    if (op == OM_OP_Add || op == OM_OP_Sub) {
        range a = range_of(node->inputs[0], visits), b = range_of(node->inputs[1], visits);
        return op == OM_OP_Add ? (range){a.least + b.least, a.most + b.most}
                               : (range){a.least - b.most, a.most - b.least};
    }
    if (op == OM_OP_EyeLike)
        return (range){0, 1};
    bool chooses = om_node_is(node, OM_MOVES) || op == OM_OP_Max || op == OM_OP_Min ||
                   op == OM_OP_Clip || op == OM_OP_Relu || op == OM_OP_ReduceMax ||
                   op == OM_OP_ReduceMin || op == OM_OP_MaxPool || op == OM_OP_TopK;
    return chooses && node->schema && !om_type_wrapper(node->inputs[0]->type)
               ? range_of_choice(node, visits)
               : ANY;
}

static range range_of(const om_value *value, int *visits) {
    range widest = range_of_type(value->type), found = {INFINITY, -INFINITY};
    const om_tensor *tensor = om_value_tensor(value);
    const om_node *maker = value->producer;
    om_numbers numbers;
    if (tensor && om_tensor_read(value->graph->model->ctx, tensor, MOST_READ, &numbers)) {
        for (size_t i = 0; i < numbers.count; i++)
            found = joined(found, (range){numbers.reals[i], numbers.reals[i]});
        return found;
    }
    if (!maker || maker->outputs[0] != value || ++*visits > MOST_VISITS)
        return widest;
    found = range_by_maker(maker, visits);
    return is_within(found, widest) ? found : widest;
}

bool om_cast_may_wrap(const om_node *node) {
    enum { WIDEST = 16 };
    om_elem to = (om_elem)om_attr_int(node, "to", OM_UNKNOWN);
    int bits = om_elem_about(to)->bits, visits = 0;
    return node->op == OM_OP_Cast && om_type_kind(to) == OM_KIND_INTEGER && bits >= 8 &&
           bits <= WIDEST && om_type_kind(node->inputs[0]->type) == OM_KIND_INTEGER &&
           !is_within(range_of(node->inputs[0], &visits), range_of_type(to));
}
