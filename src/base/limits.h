// Every limit on a model. Each is far above real models, and docs/files.md lists them all. Past
// one, fail with OM_ERROR_LIMIT and a message that names it.
#ifndef OM_BASE_LIMITS_H
#define OM_BASE_LIMITS_H

enum {
    OM_MAX_NESTING = 100,            // graphs within graphs, and types within types
    OM_MAX_RANK = 256,               // of a tensor or a declared shape
    OM_MAX_NODES = 20000000,         // in a file
    OM_MAX_EMPTY_PARTS = 100000,     // nodes, tensors and the like of under 4 bytes
    OM_MAX_OPERANDS = 1000000,       // inputs and outputs of one node
    OM_MAX_ATTRIBUTES = 1000,        // of one node or function
    OM_MAX_IMPORTS = 1000,           // of a model or function
    OM_MAX_CALL_DEPTH = 200,         // functions that call functions
    OM_MAX_EXPANDED_NODES = 1000000, // that copies of functions add, one for each way to call them
    OM_MAX_MESSAGE = 2147483647,     // protobuf's own limit, in bytes
};

#endif
