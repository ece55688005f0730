// The model as an editable overlay on the mapped file. Each part keeps `source`, its bytes in the
// file: the writer copies those unless the part is marked `edited`, and even then keeps the fields
// that the overlay does not model.
#ifndef OM_IR_GRAPH_H
#define OM_IR_GRAPH_H

#include "base/map.h"
#include "ir/tensor.h"

typedef struct om_model om_model;
typedef struct om_graph om_graph;
typedef struct om_node om_node;
typedef struct om_value om_value;
typedef struct om_function om_function;
typedef struct om_file om_file;
typedef struct om_schema om_schema;
typedef struct om_shape om_shape;
typedef struct om_meant om_meant;

typedef struct om_decl_dim {
    int64_t size; // counts only if `has_size`
    om_str name;
    bool has_size;
} om_decl_dim;

// A ValueInfoProto: a graph's input, output or value_info. A function's have only a name.
typedef struct om_decl {
    om_value *value; // NULL for value_info that names nothing; else its name is the one written
    om_str name;
    om_str source;
    om_type type;
    om_decl_dim *dims; // of the innermost tensor
    int32_t rank;      // -1 without a shape
    bool has_type;     // there is a TypeProto with a case, even if its element type is 0
    bool edited;       // the type or the shape
} om_decl;

typedef enum om_value_kind {
    OM_VALUE_RESULT,      // of `producer`
    OM_VALUE_INPUT,       // of its graph; `initializer` may give a default, which proves nothing
    OM_VALUE_INITIALIZER, // a true constant
    OM_VALUE_UNDEFINED,   // a name that nothing defines
} om_value_kind;

struct om_value {
    om_str name;
    om_graph *graph; // where it is defined
    om_node *producer;
    om_tensor *initializer;
    om_decl *decl;         // its entry among the graph's inputs or value_info, if any
    om_type type;          // inferred; 0 if unknown. A pass that edits keeps it true.
    const om_shape *shape; // inferred, with any small folded value; NULL if unknown
    om_meant *meant;       // scratch of the type repair
    uint32_t id;           // dense, below model->value_count: an index for a pass's own arrays
    uint8_t kind;          // om_value_kind
    bool renamed;
};

// AttributeProto.AttributeType.
typedef enum om_attr_kind {
    OM_ATTR_UNSET,
    OM_ATTR_FLOAT,
    OM_ATTR_INT,
    OM_ATTR_STRING,
    OM_ATTR_TENSOR,
    OM_ATTR_GRAPH,
    OM_ATTR_FLOATS,
    OM_ATTR_INTS,
    OM_ATTR_STRINGS,
    OM_ATTR_TENSORS,
    OM_ATTR_GRAPHS,
    OM_ATTR_SPARSE_TENSOR,
    OM_ATTR_SPARSE_TENSORS,
    OM_ATTR_TYPE,
    OM_ATTR_TYPES,
} om_attr_kind;

typedef struct om_attr {
    om_str name;
    om_str source;
    om_str ref; // ref_attr_name: the value is that attribute of the call
    union {     // the member of `kind`
        float f;
        int64_t i;
        om_str s;
        om_tensor *t; // sparse too
        om_graph *g;
        om_decl *type;
        struct {
            size_t count;
            union {
                const float *floats;
                const int64_t *ints;
                const om_str *strings;
                om_tensor **tensors; // sparse too
                om_graph **graphs;
            };
        };
    };
    uint16_t present; // 1 << kind for each value field in the file
    uint8_t stated;   // the file's `type` field
    uint8_t kind;     // `stated` if that field is present or none is; else a field that is present
    bool edited;      // the writer then gives it the type `kind` and that value alone
} om_attr;

struct om_node {
    om_node *prev, *next;
    om_graph *graph;
    om_str op_type, domain, name;
    om_str source;       // also the way to its doc_string, metadata and overload
    const om_str *names; // as read: inputs, then outputs. Stale once names are resolved.
    om_value **inputs;   // NULL entries are left out
    om_value **outputs;  // likewise
    om_attr *attrs;
    const om_schema *schema; // NULL for a call or an unknown operator
    om_function *callee;     // the definition; after type inference, an instance of it
    const om_node *origin;   // for a node that we added, the file's node that it serves, if any
    uint32_t input_count, output_count, attr_count;
    uint32_t id; // dense, below model->node_count; the same on every reading of one file
    uint16_t op; // om_op
    bool edited;
    bool has_graphs;
};

typedef OM_VEC(om_decl *) om_decls;
typedef OM_VEC(om_value *) om_values;
typedef OM_VEC(om_node *) om_nodes;
typedef OM_VEC(om_graph *) om_graphs;

struct om_graph {
    om_model *model;
    om_node *owner;        // the node that holds it as an attribute; NULL for a body
    om_function *function; // the one that it lies in, at any depth
    om_node *first, *last;
    om_str name, source;
    om_decls inputs, outputs, value_infos;
    // The reader makes one value for each; resolving names may merge it with an input.
    om_values initializers;
    bool edited; // its name, or which nodes, declarations or initializers it has
};

typedef struct om_import {
    om_str domain;
    int64_t version;
} om_import;
typedef OM_VEC(om_import) om_imports;

// A FunctionProto, or an instance: a copy of one for the calls that share a type signature.
struct om_function {
    om_str name, domain, overload, source;
    om_graph *body;
    om_imports imports;
    OM_VEC(om_str) attr_names;
    OM_VEC(om_attr) attr_defaults;
    om_function *definition; // NULL unless this is an instance
    const om_node *caller;   // where attribute references are looked up
    om_map instances;        // of a definition, by signature
    bool edited;             // anything in it, at any depth
};

struct om_model {
    om_ctx *ctx;
    const om_file *file;
    om_str source;
    om_str producer, producer_version;
    int64_t ir_version; // 0 if unset
    om_imports imports;
    om_graph *graph;
    OM_VEC(om_function *) functions;
    uint32_t node_count, value_count;
    uint64_t elems_seen;  // 1 << om_elem for each that inference has met, so that passes can skip
    om_map added_names;   // every name in the model that starts like those we make
    bool unique_metadata; // write only the last metadata_props entry of each key
    bool edited;          // anything, at any depth; else the output has the input's very bytes
};

// Safe against removing `node`. Nodes inserted after it are not visited.
#define OM_EACH_NODE(node, graph)                                                                  \
    for (om_node *node = (graph)->first, *node##_next = node ? node->next : NULL; node;            \
         node = node##_next, node##_next = node ? node->next : NULL)

static inline om_value *om_node_input(const om_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline om_value *om_node_output(const om_node *node, size_t index) {
    return index < node->output_count ? node->outputs[index] : NULL;
}

// The attribute as stored, which may be a reference.
om_attr *om_node_own_attr(const om_node *node, const char *name);
// The attribute's value, through references to the function's `caller`. NULL if it is absent.
const om_attr *om_node_attr(const om_node *node, const char *name);
const om_attr *om_attr_resolve(const om_node *node, const om_attr *attr);
// These give the fallback, or NULL, for an attribute that is absent or of another kind.
int64_t om_attr_int(const om_node *node, const char *name, int64_t fallback);
float om_attr_float(const om_node *node, const char *name, float fallback);
om_str om_attr_string(const om_node *node, const char *name, const char *fallback);
om_graph *om_attr_graph(const om_node *node, const char *name);
// A rewrite must not bake in such a node's attributes: other calls may pass other values.
bool om_node_has_refs(const om_node *node);
// The node's graph attributes in order, then NULL.
om_graph *om_node_graph(const om_node *node, size_t index);

// The node's name, or its operator and first output if it has none.
const char *om_node_label(const om_node *node);
// The tensor of an initializer or a Constant node. NULL if it is neither, or comes from a caller.
const om_tensor *om_value_tensor(const om_value *value);

// "" and "ai.onnx" are one domain.
bool om_domain_is_default(om_str domain);
// The version of `domain` in force in `graph`, or 0.
int64_t om_graph_opset(const om_graph *graph, om_str domain);

// Every node under `graph`, subgraphs included, each before its owner.
void om_graph_collect(om_graph *graph, om_nodes *nodes);
// The main graph and the bodies of the functions that it reaches by `callee`, callees first.
om_graphs om_model_bodies(om_model *model);
// The nodes of all those bodies, as om_graph_collect orders them.
om_nodes om_model_nodes(om_model *model);

#endif
