// The layout of the generated tables. Only src/ops and src/targets read them.
#ifndef OM_OPS_TABLES_H
#define OM_OPS_TABLES_H

#include "ops/schema.h"

enum { OM_OP_SLOTS = 1024 };

// An operator's rows in om_schemas, oldest first.
typedef struct om_op_versions {
    uint16_t first;
    uint8_t count;
    uint8_t name_length;
} om_op_versions;

extern const om_schema om_schemas[];
extern const om_op_versions om_ops[OM_OP_COUNT];
// A hash table from names to om_op, with linear probing.
extern const uint16_t om_op_slots[OM_OP_SLOTS];
extern const om_domain_limit om_standard_domains[];
extern const int64_t om_newest_ir;

// An attribute with a value or, if `name` is empty, the input `number` being present. Lists of
// these end with a NULL name.
typedef struct om_setting {
    const char *name;
    const char *text; // NULL for a number
    int64_t number;
} om_setting;

typedef enum om_kernel_fate { OM_REFUSED, OM_ONLY_LOADS, OM_RUNS } om_kernel_fate;

// What ONNX Runtime does with an operator on any member of each variable's set.
typedef struct om_kernel {
    const om_type_set *const *sets;
    const om_setting *settings; // if set, the row is an exception for nodes that have all of these
    uint64_t opset_gaps;        // 1 << opset where the function body lacks a kernel
    uint32_t releases;          // 1 << index in om_ort_releases
    om_kernel_fate fate;
} om_kernel;

// The first row that matches decides.
typedef struct om_kernel_list {
    const om_kernel *rows;
    size_t count;
} om_kernel_list;

// An operator of ONNX Runtime's own, whose signature may change between releases.
typedef struct om_ort_schema {
    om_schema schema; // first, so that a pointer to it leads here
    om_kernel_list kernels;
    uint32_t releases;
} om_ort_schema;

typedef struct om_ort_release {
    const char *name, *title;
    const om_domain_limit *domains;
    int major, minor, newest_ir;
} om_ort_release;

// In the order of om_schemas.
extern const om_kernel_list om_ort_kernels[OM_SCHEMA_COUNT];
// By name, then newest version first.
extern const om_ort_schema om_ort_schemas[];
extern const size_t om_ort_schema_count;
// Oldest first.
extern const om_ort_release om_ort_releases[];
extern const size_t om_ort_release_count;

// 0 for a domain that is not in the list.
int64_t om_domain_newest(const om_domain_limit *limits, om_str domain);

#endif
