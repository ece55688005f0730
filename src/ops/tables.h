// The layout of the generated tables. Only src/ops reads them.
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

// Lists of these end with a NULL domain.
typedef struct om_domain_limit {
    const char *domain;
    int64_t newest;
} om_domain_limit;

extern const om_schema om_schemas[];
extern const om_op_versions om_ops[OM_OP_COUNT];
// A hash table from names to om_op, with linear probing.
extern const uint16_t om_op_slots[OM_OP_SLOTS];
extern const om_domain_limit om_standard_domains[];
extern const int64_t om_newest_ir;

// 0 for a domain that is not in the list.
int64_t om_domain_newest(const om_domain_limit *limits, om_str domain);

#endif
