// The types and shapes that some conversions need, inferred on first use. For a value in a
// function's definition they are what holds in all its calls.
#ifndef OM_REPAIR_VERSIONS_FACTS_H
#define OM_REPAIR_VERSIONS_FACTS_H

#include "run/run.h"

// Start one with just `run`, once every node is bound or has no schema.
typedef struct om_facts {
    om_run *run;
    om_map in_functions;
    bool has_types, has_shapes;
} om_facts;

// These give 0, -1 and -1 where it is unknown, and accept NULL.
om_type om_fact_type(om_facts *facts, const om_value *value);
int om_fact_rank(om_facts *facts, const om_value *value);
// A negative axis counts from the end.
int64_t om_fact_dim(om_facts *facts, const om_value *value, int64_t axis);
// The contents of a small value that is the same on every run.
bool om_fact_numbers(om_facts *facts, const om_value *value, om_numbers *numbers);

#endif
