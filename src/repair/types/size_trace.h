// The floats that end up as shapes, indices, sizes or trip counts, traced back from those sinks.
#ifndef OM_REPAIR_TYPES_SIZE_TRACE_H
#define OM_REPAIR_TYPES_SIZE_TRACE_H

#include "repair/types/engine.h"

typedef struct om_size {
    om_use toward; // its next use on the way to a sink
    om_use sink;
    bool is_traced;
    bool is_needed; // the model is invalid unless it becomes an integer; a sink may also be a Cast
    bool is_direct; // it gets there without arithmetic, so there it is surely an integer
    bool may_have_fraction;
    bool has_fraction; // still, after the truncations before it
    bool is_sensitive; // truncating it rather than its successors changes something
    bool is_integer;   // once repaired
} om_size;

typedef struct om_size_trace {
    om_engine *engine;
    om_nodes nodes;
    om_size *sizes; // by value id
    OM_VEC(om_use) sinks;
    om_values pending;
    bool is_broken; // some value is needed
} om_size_trace;

om_size_trace om_trace_sizes(om_engine *engine);
// Whether a value could be a Python number, or a list of them.
bool om_is_number(const om_value *value);
bool om_is_size_arithmetic(const om_node *node);
// Copies, casts or passes on its operands.
bool om_passes_on(const om_node *node);

#endif
