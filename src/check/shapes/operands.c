// Reading a node's operands and attributes, and giving its results.
#include "check/shapes/rule.h"

om_dim om_in_number(const om_infer *at, size_t index) {
    const om_shape *shape = om_in(at, index);
    return shape && shape->data && shape->count == 1 ? shape->data[0] : NULL;
}

static void read_attribute(om_infer *at, const om_attr *attr, om_list *list) {
    if (attr->kind == OM_ATTR_INT) {
        list->items[0] = om_number(at, attr->i);
        list->count = 1;
    }
    if ((attr->kind != OM_ATTR_INTS && attr->kind != OM_ATTR_FLOATS) || attr->count > OM_MAX_FOLDED)
        return;
    list->count = (int)attr->count;
    for (int i = 0; i < list->count; i++)
        list->items[i] = attr->kind == OM_ATTR_INTS ? om_number(at, attr->ints[i])
                                                    : om_dim_real(at->dims, attr->floats[i]);
}

void om_in_list(om_infer *at, const char *name, size_t index, om_list *list) {
    const om_attr *attr = name && at->node->attr_count ? om_node_attr(at->node, name) : NULL;
    const om_shape *shape = om_in(at, index);
    list->absent = !attr && !om_node_input(at->node, index);
    list->count = list->absent ? 0 : -1;
    if (attr) {
        read_attribute(at, attr, list);
    } else if (shape && shape->rank <= 1) {
        list->count = om_small_count(shape->rank, shape->dims);
        // To ONNX's inference, a list that is declared with a length of -1 is empty.
        if (at->observer && om_dim_fixed(om_size(shape, 0)) && shape->dims[0]->number < 0)
            list->count = 0;
        for (int i = 0; i < list->count; i++)
            list->items[i] = shape->data ? shape->data[i] : NULL;
    }
    // ONNX's inference does not see that an empty list is a constant.
    list->fixed = list->count >= 0 && (!at->observer || attr || !shape || shape->data);
    for (int i = 0; i < list->count; i++)
        list->fixed &= om_dim_fixed(list->items[i]);
}

int64_t om_attr_at(const om_infer *at, const char *name, size_t index, int64_t fallback) {
    const om_attr *attr = om_node_attr(at->node, name);
    return attr && attr->kind == OM_ATTR_INTS && index < attr->count ? attr->ints[index] : fallback;
}

size_t om_attr_count(const om_infer *at, const char *name) {
    const om_attr *attr = om_node_attr(at->node, name);
    bool list = attr && (attr->kind == OM_ATTR_INTS || attr->kind == OM_ATTR_FLOATS ||
                         attr->kind == OM_ATTR_STRINGS);
    return list ? attr->count : 0;
}

om_dim om_attr_size(om_infer *at, const char *name) {
    return om_as_size(om_number(at, om_attr_int(at->node, name, -1)));
}

om_dim om_as_size(om_dim number) {
    return om_dim_whole(number) && number->most >= 0 ? number : NULL;
}

int om_copy_sizes(om_sizes sizes, const om_shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        sizes[i] = shape->dims[i];
    return shape->rank;
}

void om_give_shape(om_infer *at, size_t index, const om_shape *shape) {
    om_value *value = om_node_output(at->node, index);
    if (value)
        value->shape = shape;
}

void om_give_data(om_infer *at, size_t index, int rank, const om_dim *sizes, const om_dim *data) {
    om_value *value = om_node_output(at->node, index);
    if (!value || rank > OM_MAX_SHAPE_RANK)
        return;
    om_dim valid[OM_MAX_SHAPE_RANK];
    // ONNX's inference goes on with a negative size as with any other.
    for (int i = 0; i < rank; i++)
        valid[i] = at->observer && om_dim_fixed(sizes[i]) ? sizes[i] : om_as_size(sizes[i]);
    value->shape = om_shape_tensor(at->dims, rank, valid, data);
}

void om_give(om_infer *at, size_t index, int rank, const om_dim *sizes) {
    om_give_data(at, index, rank, sizes, NULL);
}

void om_give_like(om_infer *at, size_t index, const om_shape *like) {
    om_give_shape(at, index, om_shape_element(at->dims, like));
}

void om_give_rank(om_infer *at, size_t index, int rank) {
    om_give(at, index, rank, (om_dim[OM_MAX_SHAPE_RANK]){0});
}

void om_strides(const om_shape *shape, int64_t *strides) {
    int64_t stride = shape->count ? 1 : 0;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= shape->dims[i]->number;
    }
}

void om_give_view(om_infer *at, size_t index, int rank, const om_dim *sizes, const om_shape *source,
                  int64_t start, const int64_t *strides) {
    int count = source->data ? om_small_count(rank, sizes) : -1;
    om_dim data[OM_MAX_FOLDED];
    for (int i = 0; i < count; i++) {
        int64_t from = start, rest = i;
        for (int axis = rank - 1; axis >= 0; axis--) {
            from += rest % sizes[axis]->number * strides[axis];
            rest /= sizes[axis]->number;
        }
        data[i] = from >= 0 && from < source->count ? source->data[from] : NULL;
    }
    om_give_data(at, index, rank, sizes, count >= 0 ? data : NULL);
}
