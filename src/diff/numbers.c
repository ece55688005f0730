#include "diff/numbers.h"

#include "base/os.h"
#include "ops/schema.h"

#include <math.h>

enum { MOST_SPELLED = 8, MOST_TRANSPOSED_RANK = 5 };

static const om_value *argument_for(const om_value *value) {
    const om_graph *graph = value->graph;
    for (size_t i = 0; !graph->owner && graph->function && i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->value == value && graph->function->caller)
            return om_node_input(graph->function->caller, i);
    return NULL;
}

static const om_tensor *constant_behind(const om_value *value) {
    while (value) {
        const om_tensor *tensor = value->initializer ? value->initializer : om_value_tensor(value);
        const om_node *node = value->producer;
        if (tensor)
            return tensor;
        value = !node                                                  ? argument_for(value)
                : node->op == OM_OP_Identity || node->op == OM_OP_Cast ? om_node_input(node, 0)
                                                                       : NULL;
    }
    return NULL;
}

const om_datum *om_constant_numbers(om_ctx *ctx, const om_value *value) {
    const om_tensor *tensor = constant_behind(value);
    if (!tensor || tensor->sparse || om_type_kind(tensor->elem) == OM_KIND_OTHER ||
        tensor->rank > OM_DATUM_MAX_RANK)
        return NULL;
    om_str bytes;
    if (tensor->external && tensor->external->path)
        bytes = om_str_slice(om_os_read(ctx, tensor->external->path).bytes,
                             (size_t)tensor->external->offset, SIZE_MAX);
    else if (!om_tensor_bytes(ctx, tensor, &bytes))
        return NULL;
    om_datum *datum = om_datum_tensor(ctx, tensor->elem, (size_t)tensor->rank, tensor->dims);
    datum->bytes = bytes.ptr;
    return bytes.len >= om_datum_size(datum) ? datum : NULL;
}

// Two tensors of one size, and the gap between elements that counts as rounding.
typedef struct pair {
    const om_datum *ours, *theirs;
    double relative, absolute;
} pair;

static double rounding_of(om_elem elem) {
    const om_elem_info *about = om_elem_about(elem);
    return about->kind == OM_KIND_FLOATING ? fmax(ldexp(2, -about->digits), 1e-5) : 0;
}

static pair pair_of(const om_datum *ours, const om_datum *theirs) {
    double rounding = fmax(rounding_of(ours->elem), rounding_of(theirs->elem));
    double usual = om_sketch_of(theirs, OM_AS_IT_IS, NULL).norm / sqrt((double)theirs->count + 1);
    return (pair){ours, theirs, rounding, rounding * usual};
}

static bool is_near(const pair *both, double ours, double theirs) {
    return ours == theirs || (isnan(ours) && isnan(theirs)) ||
           (isfinite(theirs) &&
            fabs(ours - theirs) <= both->absolute + both->relative * fabs(theirs));
}

// Whether ours = scale * theirs + shift.
static bool follows(const pair *both, double scale, double shift) {
    pair scaled = *both;
    scaled.absolute = 4 * (both->absolute * fabs(scale) + both->relative * fabs(shift));
    for (size_t i = 0; i < both->ours->count; i++)
        if (!is_near(&scaled, om_datum_real(both->ours, i),
                     scale * om_datum_real(both->theirs, i) + shift))
            return false;
    return true;
}

bool om_numbers_agree(const om_datum *ours, const om_datum *theirs) {
    if (ours->count != theirs->count)
        return false;
    if (!ours->count || (ours->elem == theirs->elem &&
                         memcmp(ours->bytes, theirs->bytes, om_datum_size(ours)) == 0))
        return true;
    pair both = pair_of(ours, theirs);
    return follows(&both, 1, 0);
}

// Sums over the elements that are finite.
typedef struct sums {
    double powers[2][3]; // of each side: first, second, third
    double products, errors;
} sums;

static sums sums_of(const om_datum *ours, const om_datum *theirs) {
    sums all = {0};
    for (size_t i = 0; i < ours->count; i++) {
        double sides[] = {om_datum_real(ours, i), om_datum_real(theirs, i)};
        if (!isfinite(sides[0]) || !isfinite(sides[1]))
            continue;
        for (size_t side = 0; side < 2; side++) {
            all.powers[side][0] += sides[side];
            all.powers[side][1] += sides[side] * sides[side];
            all.powers[side][2] += sides[side] * sides[side] * sides[side];
        }
        all.products += sides[0] * sides[1];
        all.errors += (sides[0] - sides[1]) * (sides[0] - sides[1]);
    }
    return all;
}

double om_numbers_error(const om_datum *ours, const om_datum *theirs) {
    sums all = sums_of(ours, theirs);
    return all.errors > 0 ? sqrt(all.errors / all.powers[all.powers[1][1] > 0][1]) : 0;
}

// The sums of powers do not depend on the order. Where few elements differ they agree as well, so
// they must agree far better than the elements do.
bool om_numbers_are_permuted(const om_datum *ours, const om_datum *theirs) {
    if (ours->count != theirs->count || !ours->count)
        return false;
    sums all = sums_of(ours, theirs);
    double count = (double)ours->count, usual = sqrt(all.powers[1][1] / count);
    double slack = fmin(1e-4 * sqrt(all.errors), 1e-6 * usual * count);
    for (int power = 0; power < 3; power++)
        if (fabs(all.powers[0][power] - all.powers[1][power]) > slack * pow(3 * usual, power))
            return false;
    return true;
}

// Whether our axis i is their axis `order[i]`. Our shape is taken to be theirs in that order.
static bool is_transposed(const pair *both, const int64_t *order) {
    const om_datum *theirs = both->theirs;
    size_t strides[MOST_TRANSPOSED_RANK];
    for (size_t axis = theirs->rank, stride = 1; axis-- > 0; stride *= (size_t)theirs->dims[axis])
        strides[axis] = stride;
    for (size_t i = 0; i < theirs->count; i++) {
        size_t at = 0, rest = i;
        for (size_t axis = theirs->rank; axis-- > 0; rest /= (size_t)theirs->dims[order[axis]])
            at += rest % (size_t)theirs->dims[order[axis]] * strides[order[axis]];
        if (!is_near(both, om_datum_real(both->ours, i), om_datum_real(theirs, at)))
            return false;
    }
    return true;
}

// Tries every order that starts with the first `placed` axes of `order`.
static bool find_order(const pair *both, int64_t *order, size_t placed) {
    if (placed == both->theirs->rank)
        return is_transposed(both, order);
    for (size_t i = placed; i < both->theirs->rank; i++) {
        int64_t first = order[placed];
        order[placed] = order[i];
        order[i] = first;
        if (find_order(both, order, placed + 1))
            return true;
        order[i] = order[placed];
        order[placed] = first;
    }
    return false;
}

static bool is_reversed(const pair *both, size_t axis) {
    size_t stride = 1, size = (size_t)both->theirs->dims[axis];
    for (size_t later = axis + 1; later < both->theirs->rank; later++)
        stride *= (size_t)both->theirs->dims[later];
    for (size_t i = 0; i < both->ours->count; i++) {
        size_t place = i / stride % size,
               mirrored = i - place * stride + (size - 1 - place) * stride;
        if (!is_near(both, om_datum_real(both->ours, i), om_datum_real(both->theirs, mirrored)))
            return false;
    }
    return true;
}

static const char *describe_order(om_ctx *ctx, const pair *both) {
    size_t rank = both->theirs->rank;
    int64_t order[MOST_TRANSPOSED_RANK] = {0, 1, 2, 3, 4};
    if (rank <= MOST_TRANSPOSED_RANK && find_order(both, order, 0))
        return rank == 2 ? "is the reference's, transposed"
                         : om_format(ctx, "is the reference's, transposed by %s",
                                     om_dims_text(ctx, rank, order));
    for (size_t axis = 0; axis < rank; axis++)
        if (is_reversed(both, axis))
            return om_format(ctx, "is the reference's, reversed along axis %zu", axis);
    return "has the reference's elements, permuted";
}

static const char *spelled(om_ctx *ctx, const om_datum *tensor) {
    om_text text = {.ctx = ctx};
    for (size_t i = 0; i < tensor->count; i++)
        om_text_printf(&text, "%s%s", i ? ", " : "", om_datum_element_text(ctx, tensor, i));
    return tensor->rank ? om_format(ctx, "[%s]", om_text_cstr(&text)) : om_text_cstr(&text);
}

static const char *describe_few(om_ctx *ctx, const pair *both) {
    size_t differing = 0, worst = 0;
    double largest = -1;
    for (size_t i = 0; i < both->ours->count; i++) {
        double ours = om_datum_real(both->ours, i), theirs = om_datum_real(both->theirs, i);
        if (is_near(both, ours, theirs))
            continue;
        differing++;
        double gap = isnan(ours - theirs) ? INFINITY : fabs(ours - theirs);
        worst = gap > largest ? i : worst;
        largest = fmax(largest, gap);
    }
    if (differing > both->ours->count / 2)
        return NULL;
    return om_format(ctx, "differs in %zu of %zu elements: %s is %s here, and %s in the reference",
                     differing, both->ours->count, om_datum_place_text(ctx, both->ours, worst),
                     om_datum_element_text(ctx, both->ours, worst),
                     om_datum_element_text(ctx, both->theirs, worst));
}

const char *om_numbers_relation(om_ctx *ctx, const om_datum *ours, const om_datum *theirs) {
    if (om_numbers_agree(ours, theirs))
        return NULL;
    size_t most = om_type_kind(ours->elem) == OM_KIND_FLOATING ? MOST_SPELLED / 2 : MOST_SPELLED;
    if (ours->count <= most && theirs->count <= most)
        return om_format(ctx, "is %s here, and %s in the reference", spelled(ctx, ours),
                         spelled(ctx, theirs));
    if (ours->count != theirs->count)
        return om_format(ctx, "has shape %s here, and %s in the reference",
                         om_dims_text(ctx, ours->rank, ours->dims),
                         om_dims_text(ctx, theirs->rank, theirs->dims));
    pair both = pair_of(ours, theirs);
    sums all = sums_of(ours, theirs);
    double scale = all.powers[1][1] > 0 ? all.products / all.powers[1][1] : 1;
    double shift = (all.powers[0][0] - all.powers[1][0]) / (double)ours->count;
    if (follows(&both, scale, 0))
        return om_format(ctx, "is the reference's times %.5g", scale);
    if (follows(&both, 1, shift))
        return om_format(ctx, "is the reference's plus %.5g", shift);
    return om_numbers_are_permuted(ours, theirs) ? describe_order(ctx, &both)
                                                 : describe_few(ctx, &both);
}
