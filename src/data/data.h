// Reference data: sets of inputs, with the outputs that they should give.
#ifndef OM_DATA_DATA_H
#define OM_DATA_DATA_H

#include "data/interface.h"
#include "run/options.h"

typedef struct om_data_set {
    const char *name;
    const om_datum **inputs, **expected; // one for each port; NULL where the data has none
} om_data_set;
typedef OM_VEC(om_data_set) om_data_sets;

// Reads every source in `options`. Fails, showing what the model expects, if one does not fit.
om_data_sets om_data_read(om_ctx *ctx, const om_options *options, const om_interface *interface);
om_named_data om_data_set_feed(om_ctx *ctx, const om_data_set *set, const om_interface *interface);

// Fills `set` from arrays that are named as docs/verify.md says.
void om_data_assign(om_ctx *ctx, om_named_data arrays, const om_interface *interface,
                    om_data_set *set);
// The index of the port that comes at `position` among those without a default, or SIZE_MAX.
size_t om_data_port_at(om_ports ports, size_t position);
// The number in a name that is `prefix`, digits and `suffix`; or SIZE_MAX.
size_t om_data_number(om_str name, const char *prefix, const char *suffix);

// A TensorProto, or the SequenceProto, OptionalProto or MapProto that `type` calls for.
om_named_datum om_data_decode(om_ctx *ctx, om_str proto, om_type type);

#endif
