// What the parts of the model reader share.
#ifndef OM_IO_READER_H
#define OM_IO_READER_H

#include "io/model.h"
#include "wire/onnx.h"

typedef struct om_reading {
    om_ctx *ctx;
    om_model *model;
    const om_file *file;
    size_t empty_parts;
    size_t weights; // bytes passed since their pages were last released
    int depth;      // of graphs
} om_reading;

// `part` is what was being read, with its article; `at` is where it stopped making sense.
_Noreturn void om_read_damaged(om_reading *reading, const char *part, om_reader at);
_Noreturn void om_read_past_limit(om_reading *reading, const char *what, int limit);
// For each node, attribute, tensor, declaration, graph and function.
void om_read_part(om_reading *reading, om_str source);

static inline void om_read_end(om_reading *reading, const char *part, om_reader reader) {
    if (om_reader_failed(&reader))
        om_read_damaged(reading, part, reader);
}

// Checks a message that the overlay does not model.
void om_read_opaque(om_reading *reading, const char *part, om_str source);
om_tensor *om_read_tensor(om_reading *reading, om_str source, bool sparse);
// `owner` is NULL for the main graph and for a function's default attribute.
om_graph *om_read_graph(om_reading *reading, om_str source, om_node *owner, om_function *function);
void om_read_node(om_reading *reading, om_str source, om_graph *graph);
void om_read_attr(om_reading *reading, om_attr *attr, om_str source, om_node *owner,
                  om_function *function);
om_decl *om_read_decl(om_reading *reading, om_str source);
void om_read_type(om_reading *reading, om_decl *decl, om_str source);

#endif
