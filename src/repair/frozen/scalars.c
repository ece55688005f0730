// A size that was frozen into a number, as in x.sum(1) / len(x) or x / math.sqrt(n). No shape gives
// it away, so this is never more than a guess.
#include "repair/frozen/thaw.h"

#include <math.h>

enum { MOST_CANDIDATES = 10, MOST_DEPTH = 4, RIVAL = 2, UNLIKELY = 6 };

typedef struct candidates {
    om_dim sizes[MOST_CANDIDATES];
    int count, summed; // the first `summed` were summed over just before
} candidates;

int om_cost_as(const om_thaw *t, om_dim size, double number, int cost) {
    om_axes axes = om_axes_in(t, size);
    if (!axes || (axes & OM_AXES_OTHER))
        return -1;
    if (om_is_thawed(t, size))
        return om_traced(t, size) == number ? cost : -1;
    int64_t divisor = om_dim_divisor(size);
    return t->run->exploring && fmod(number, (double)divisor) == 0 ? OM_COST_UNFOUNDED : -1;
}

static void add(candidates *found, om_dim size) {
    for (int i = 0; i < found->count; i++)
        if (found->sizes[i] == size)
            return;
    if (size && !om_dim_is(size, 1) && found->count < MOST_CANDIDATES)
        found->sizes[found->count++] = size;
}

static om_dim count_of(om_thaw *t, const om_shape *shape, int from) {
    return shape && from <= shape->rank
               ? om_dim_product(t->dims, shape->dims + from, shape->rank - from)
               : NULL;
}

static void add_summed(om_thaw *t, candidates *found, const om_value *value) {
    const om_node *node = value->producer;
    for (int depth = 0; node && node->input_count && depth < MOST_DEPTH; depth++) {
        const om_shape *x = om_shape_in(t, node, 0);
        bool product = node->op == OM_OP_MatMul || node->op == OM_OP_Gemm;
        if (product || om_str_starts(node->op_type, "Reduce")) {
            add(found, product ? om_size(x, -1)
                               : om_dim_exact_div(t->dims, count_of(t, x, 0),
                                                  count_of(t, node->outputs[0]->shape, 0)));
            if (node->op == OM_OP_MatMul && !om_value_tensor(node->inputs[1])) {
                add(found, count_of(t, x, 1));
                add(found, count_of(t, x, 0));
            }
            break;
        }
        node = node->inputs[0] ? node->inputs[0]->producer : NULL;
    }
    found->summed = found->count;
}

// `number` is the size, less `offset`, to the `power`.
typedef struct form {
    double power;
    int offset;
} form;

static const form FORMS[] = {{1, 0}, {1, 1}, {-1, 0}, {-1, 1}, {0.5, 0}, {-0.5, 0}};

// The size that would give `number`, or 0.
static double size_behind(form how, double number, om_elem elem) {
    double size = pow(number, 1 / how.power), tolerance = elem == OM_FLOAT16 ? 2e-3 : 1e-6;
    return fabs(size - round(size)) <= tolerance * size ? round(size) + how.offset : 0;
}

static void read_operand(om_thaw *t, const om_node *node, size_t operand, double number) {
    const om_value *other = node->inputs[operand ? 0 : 1];
    const om_shape *x = om_shape_in(t, node, operand ? 0 : 1);
    om_elem elem = om_type_elem(node->inputs[operand]->type);
    bool scales =
        (node->op == OM_OP_Mul || node->op == OM_OP_Div) && om_type_kind(elem) == OM_KIND_FLOATING;
    if (!x || x->data || (!scales && om_type_kind(elem) != OM_KIND_INTEGER))
        return;
    candidates found = {0};
    add_summed(t, &found, other);
    for (int i = 0; i < x->rank; i++)
        add(&found, x->dims[i]);
    for (size_t i = 0; !scales && i < t->walk.sizes.count; i++)
        add(&found, t->walk.sizes.items[i]);
    om_readings readings = {0};
    bool likely = false;
    for (size_t k = 0; k < (scales ? OM_COUNT(FORMS) : 2); k++) {
        form how = FORMS[k];
        double size = size_behind(how, number, elem);
        // A fixed size that gives the number is the better explanation, as a head's does.
        bool explained = false;
        for (int i = 0; i < found.count; i++)
            explained |= om_dim_fixed(found.sizes[i]) && (double)found.sizes[i]->number == size;
        for (int i = 0; size >= 2 && i < found.count; i++) {
            bool summed = i < found.summed && !explained && fabs(how.power) == 1;
            bool common = number == 0.5 || number == 1 || number == 2 || size == 2 || explained;
            // A flat position is taken apart by a width.
            bool unravels = !scales && !how.offset && !common && operand == 1 &&
                            (node->op == OM_OP_Mod || node->op == OM_OP_Div);
            int cost = om_cost_as(t, found.sizes[i], size,
                                  (summed && number != 1) || unravels ? 0
                                  : common                            ? UNLIKELY
                                                                      : RIVAL + 1);
            if (cost < 0 || (how.offset && scales && !summed))
                continue;
            likely |= cost == 0;
            om_change change = {.kind = OM_CHANGE_SCALAR,
                                .operand = (uint32_t)operand,
                                .power = how.power,
                                .shape = om_shape_element(t->dims, node->inputs[operand]->shape),
                                .size = om_dim_affine(t->dims, found.sizes[i], 1, -how.offset)};
            const char *size_text = om_dim_text(t->ctx, change.size);
            const char *text =
                how.power == 1 ? size_text : om_format(t->ctx, "(%s)^%g", size_text, how.power);
            if (change.size)
                om_add_reading(&readings,
                               (om_reading){om_add_change(t, t->changes[node->id], change),
                                            om_format(t->ctx, "%g is %s", number, text),
                                            .cost = cost + (cost >= OM_COST_UNFOUNDED && !summed)});
        }
    }
    if (!readings.count)
        return;
    om_add_reading(&readings,
                   (om_reading){t->changes[node->id], om_format(t->ctx, "%g is a constant", number),
                                .cost = likely ? RIVAL : 0});
    om_choose(t, node, &readings);
}

void om_read_scalar(om_thaw *t, const om_node *node) {
    for (size_t i = 0; node->input_count >= 2 && i < node->input_count && !t->trials; i++) {
        const om_shape *shape = om_own_list(t, node, i);
        double number;
        if (shape && shape->count == 1 && om_dim_as_real(shape->data[0], &number) && number > 0 &&
            number < 1e15 && node->inputs[i ? 0 : 1] && om_value_tensor(node->inputs[i]))
            read_operand(t, node, i, number);
    }
}
