// What a pass may need of the model, and promise to the next. Builds with a sanitizer check them
// all after each pass.
#ifndef OM_CHECK_PROMISES_H
#define OM_CHECK_PROMISES_H

#include "ops/schema.h"

enum {
    // Each operand is a value or NULL, and each input and output of a graph has its value. A result
    // knows its node, and a node its graph.
    OM_RESOLVED = 1,
    // Each value is defined before its use, in that graph or one around it.
    OM_ORDERED = 2,
    // A node that has a `schema` has the operands that it requires.
    OM_WELL_FORMED = 4,
    // Each value has its `type` if that can be known, so each call has an instance as its `callee`.
    OM_TYPED = 8,
    // Each value has its `shape` if that can be known. A node that a later pass adds may lack one.
    OM_SHAPED = 16,
};

// How the model breaks one of `promises`, or NULL.
const char *om_broken_promise(om_model *model, unsigned promises);

#endif
