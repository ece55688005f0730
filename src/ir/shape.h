// What is known of a value's size and, if it is small, of its contents. Shapes are interned and
// never change; NULL is "nothing is known". An optional has the shape of what it holds.
#ifndef OM_IR_SHAPE_H
#define OM_IR_SHAPE_H

#include "ir/shape_dim.h"

// A tensor of a higher rank has no known shape; one with more elements has no known contents.
enum { OM_MAX_SHAPE_RANK = 24, OM_MAX_FOLDED = 64 };

enum {
    OM_RANK_UNKNOWN = -1, // only in a sequence
    OM_RANK_NOTHING = -2, // there is no tensor: an empty sequence or optional
};

// A sequence's `rank` and `dims` are what all its tensors have in common.
struct om_shape {
    const om_dim *dims;
    const om_dim *data;           // a tensor's `count` elements in order, or NULL
    const om_shape *const *items; // a sequence's `count` tensors, or NULL
    om_dim length;                // of a sequence
    int16_t rank, count;
    bool sequence;
};

// Copies its arguments. `data` may be NULL, and is dropped unless the tensor is small.
const om_shape *om_shape_tensor(om_dims *dims, int rank, const om_dim *sizes, const om_dim *data);
const om_shape *om_shape_nothing(om_dims *dims);
const om_shape *om_shape_sequence(om_dims *dims, const om_shape *element, om_dim length);
const om_shape *om_shape_of_items(om_dims *dims, const om_shape *const *items, int count);
// What holds for each tensor of a sequence. For a tensor, its shape without its contents.
const om_shape *om_shape_element(om_dims *dims, const om_shape *shape);
// Reads the contents too, if they could be sizes, indices or scales.
const om_shape *om_shape_of_tensor(om_dims *dims, const om_tensor *tensor);

// The number of elements, if it is fixed and at most OM_MAX_FOLDED; else -1.
int om_small_count(int rank, const om_dim *sizes);
// Whether their ranks, or two of their fixed sizes, are known to differ.
bool om_shapes_clash(const om_shape *a, const om_shape *b);
// What holds for a value that has either shape.
const om_shape *om_shape_join(om_dims *dims, const om_shape *a, const om_shape *b);
// Forgets all that depends on a symbol whose id is above `last_id`.
const om_shape *om_shape_forget(om_dims *dims, const om_shape *shape, uint32_t last_id);
// Gives each unknown size of a tensor a symbol, so that it is at least known to equal itself.
const om_shape *om_shape_name_unknowns(om_dims *dims, const om_shape *shape);

// "[batch, 3, 2*h]"
const char *om_sizes_text(om_ctx *ctx, int rank, const om_dim *sizes);

#endif
