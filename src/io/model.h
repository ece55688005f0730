// Reading and writing models.
#ifndef OM_IO_MODEL_H
#define OM_IO_MODEL_H

#include "base/os.h"
#include "ir/graph.h"

// A model's bytes, which stay valid as long as the context that opened them.
struct om_file {
    om_str bytes;
    const char *path;   // as the user gave it; NULL for bytes in memory
    const char *folder; // where external data lies; NULL if there is none to look in
    om_os_content content;
};

// Maps a file, or reads a pipe. Fails with a message that names the cause.
om_file *om_file_open(om_ctx *ctx, const char *path);
// Borrows `bytes`.
om_file *om_file_of_bytes(om_ctx *ctx, om_str bytes);

// Reading a header among weights maps the pages around it too. Whoever walks past a field of `size`
// bytes calls this, which counts them in `passed` and now and then lets the pages go.
void om_file_pass_weights(const om_file *file, size_t *passed, size_t size);

// Builds the overlay. Names are not resolved: nodes have `names` and NULL operands, and the
// declarations have no `value`. Fails, saying what the file is instead, if it is no model.
om_model *om_model_read(om_ctx *ctx, const om_file *file);

// Atomic. External data is found from `path` too, and no data file is overwritten. Returns the data
// files that it wrote.
om_paths om_model_write(om_model *model, const char *path);
om_str om_model_encode(om_model *model);

typedef struct om_metadata_entry {
    om_str key, source;
    bool superseded; // by a later one with the same key
} om_metadata_entry;
typedef OM_VEC(om_metadata_entry) om_metadata;

// The model's own metadata_props, read on demand.
om_metadata om_model_metadata(om_ctx *ctx, const om_model *model);

// The parts of a node that only reports need, read on demand. Empty if absent.
om_str om_node_doc(const om_node *node);
om_str om_node_metadata(const om_node *node, const char *key);
om_str om_node_overload(const om_node *node);

#endif
