// What each operator takes and gives, from tables generated from onnx and onnxruntime.
#ifndef OM_OPS_SCHEMA_H
#define OM_OPS_SCHEMA_H

#include "ir/graph.h"
#include "ops/op.gen.h"
#include "ops/target.h"

// No schema has more type variables.
enum { OM_MAX_VARS = 24 };

typedef enum om_arity {
    OM_SINGLE,
    OM_OPTIONAL,
    OM_VARIADIC,       // the rest of the operands, all of one type
    OM_VARIADIC_MIXED, // the rest of the operands, each of its own type
} om_arity;

typedef struct om_formal {
    const char *name;
    uint8_t var;   // an operand of one fixed type has a variable to itself
    uint8_t arity; // om_arity
} om_formal;

typedef struct om_type_set {
    uint64_t tensors;      // 1 << om_elem
    const om_type *others; // sequences, optionals, maps
    uint16_t other_count;
} om_type_set;

typedef struct om_type_var {
    const char *name;
    const om_type_set *allowed;
} om_type_var;

typedef struct om_attr_spec {
    const char *name;
    uint8_t kind; // om_attr_kind
    bool required;
} om_attr_spec;

struct om_schema {
    const char *name, *domain;
    const om_formal *inputs, *outputs;
    const om_type_var *vars;
    const om_attr_spec *attrs;
    int32_t min_inputs, max_inputs, min_outputs, max_outputs;
    uint16_t op; // om_op; OM_OP_OTHER for the runtime's own operators
    uint16_t since;
    uint8_t input_count, output_count, var_count, attr_count;
    bool deprecated;   // removed at `since`
    bool has_function; // a runtime may expand it instead of having a kernel
    bool runtime_only; // ONNX Runtime's, not the specification's
};

// The newest schema at or below `opset`, deprecated or not. ONNX Runtime's own operators are found
// only under an `ort` target, as that release has them. `target` may be NULL.
const om_schema *om_schema_find(const om_target *target, om_str domain, om_str op_type,
                                int64_t opset);
// The operator's oldest version; NULL for OM_OP_OTHER.
const om_schema *om_schema_first(om_op op);
// The operator's next or previous version, or NULL.
const om_schema *om_schema_next(const om_schema *schema);
const om_schema *om_schema_previous(const om_schema *schema);
// The newest version that the tables know of a standard domain, else 0.
int64_t om_newest_opset(om_str domain);

// The formal for operand `index`, variadic ones included; NULL past the end.
static inline const om_formal *om_formal_at(const om_formal *formals, size_t count, size_t index) {
    if (!formals || !count)
        return NULL;
    if (index < count)
        return &formals[index];
    return formals[count - 1].arity >= OM_VARIADIC ? &formals[count - 1] : NULL;
}

static inline const om_formal *om_schema_input(const om_schema *schema, size_t index) {
    return om_formal_at(schema->inputs, schema->input_count, index);
}

static inline const om_formal *om_schema_output(const om_schema *schema, size_t index) {
    return om_formal_at(schema->outputs, schema->output_count, index);
}

const om_attr_spec *om_schema_attr(const om_schema *schema, om_str name);

bool om_type_set_has(const om_type_set *set, om_type type);
// The set's member if it has just one, else 0.
om_type om_type_set_only(const om_type_set *set);

#endif
