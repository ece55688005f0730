// Reference data: sets of inputs, with the outputs that they should give.
#ifndef OM_DATA_DATA_H
#define OM_DATA_DATA_H

#include "data/interface.h"
#include "run/options.h"

// The producer of a recording: a model that is never run, with a node for each operation of a
// program and an initializer for each value that the program saw.
#define OM_RECORDING "onnxmend.recording"

typedef struct om_data_set {
    const char *name;
    const om_datum **inputs, **expected; // one for each port; NULL where the data has none
    om_named_data inner;                 // expected values inside the model, by their names there
    const om_model *recording;           // that the set comes from, or NULL
} om_data_set;
typedef OM_VEC(om_data_set) om_data_sets;

typedef OM_VEC(const char *) om_notes;

typedef struct om_data {
    om_data_sets sets;
    om_model *reference; // a model whose outputs are the expected ones, or NULL
    om_notes notes;      // what was converted or skipped
} om_data;

// Reads every source in `options`. Fails, showing what the model expects, if one does not fit.
om_data om_data_read(om_ctx *ctx, const om_options *options, const om_model *model,
                     const om_interface *interface);
om_data_set om_data_set_new(om_ctx *ctx, const char *name, const om_interface *interface);
om_named_data om_data_set_feed(om_ctx *ctx, const om_data_set *set, const om_interface *interface);
// The datum as the input takes it. Fails if it does not fit; says in `notes` if it was converted.
const om_datum *om_data_fit(om_ctx *ctx, const om_port *input, const om_datum *datum,
                            om_notes *notes);

// Fills `set` from arrays that are named as docs/verify.md says.
void om_data_assign(om_ctx *ctx, om_named_data arrays, const om_model *model,
                    const om_interface *interface, om_data_set *set);
// Adds the array to the set's `inner` if a node of the model gives a value of that name.
bool om_data_assign_inner(om_ctx *ctx, om_named_datum array, const om_model *model,
                          om_data_set *set);
// The index of the port that comes at `position` among those without a default, or SIZE_MAX.
size_t om_data_port_at(om_ports ports, size_t position);
// The number in a name that is `prefix`, digits and `suffix`; or SIZE_MAX.
size_t om_data_number(om_str name, const char *prefix, const char *suffix);

// A TensorProto, or the SequenceProto, OptionalProto or MapProto that `type` calls for.
om_named_datum om_data_decode(om_ctx *ctx, om_str proto, om_type type);

#endif
