// The inputs and outputs of a model, as a caller of the runtime sees them.
#ifndef OM_DATA_INTERFACE_H
#define OM_DATA_INTERFACE_H

#include "data/datum.h"
#include "ir/graph.h"

typedef struct om_port {
    om_str name;
    om_type type;
    const om_decl_dim *dims; // of the innermost tensor; `has_size` is false for a negative size
    int32_t rank;            // -1 without a shape
    bool has_default;        // an initializer stands in for an input that is left out
} om_port;
typedef OM_VEC(om_port) om_ports;

typedef struct om_interface {
    om_ports inputs, outputs; // each name once
} om_interface;

// A copy that outlives the model, whose names need not be resolved.
om_interface om_interface_of(om_ctx *ctx, const om_model *model);
// The index, or SIZE_MAX.
size_t om_port_find(om_ports ports, om_str name);
// The type without an outer optional.
om_type om_port_content(const om_port *port);

// "x: float[batch, 3]".
const char *om_port_describe(om_ctx *ctx, const om_port *port);
// "the model takes x: float[n] and gives y: float[n]".
const char *om_interface_describe(om_ctx *ctx, const om_interface *interface);
// "x of shape [2, 7], mask of shape [2]".
const char *om_inputs_describe(om_ctx *ctx, om_named_data inputs);

#endif
