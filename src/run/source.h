// Where a node comes from in the user's program, as far as its exporter recorded that.
#ifndef OM_RUN_SOURCE_H
#define OM_RUN_SOURCE_H

#include "ir/graph.h"

// Each part is empty, or 0, if the file does not have it.
typedef struct om_source {
    om_str path;
    size_t line;
    om_str function;
    om_str excerpt;       // that line, without its indentation
    size_t column, width; // of the underline, in bytes of `excerpt`
    om_str scope;         // the module, such as "/encoder/0"
} om_source;

// A node that we added has its origin's.
om_source om_node_source(const om_node *node);

#endif
