// The types and shapes that steps and rules ask for, inferred on first use. For a value in a
// function's definition they are what holds in all its calls.
#ifndef OM_LEGALIZE_FACTS_H
#define OM_LEGALIZE_FACTS_H

#include "ir/shape.h"
#include "run/run.h"

// Start one with `run`, once every node is bound or has no schema.
typedef struct om_facts {
    om_run *run;
    struct om_infer *inference;
    bool has_types;
    bool has_instances; // the type pass has set the types, and calls lead to its copies
} om_facts;

void om_facts_need_types(om_facts *facts);
// These give 0, NULL, -1 and -1 where it is unknown, and accept NULL.
om_type om_fact_type(om_facts *facts, const om_value *value);
const om_shape *om_fact_shape(om_facts *facts, const om_value *value);
int om_fact_rank(om_facts *facts, const om_value *value);
// A negative axis counts from the end. The second is -1 unless the size is a number.
om_dim om_fact_size(om_facts *facts, const om_value *value, int64_t axis);
int64_t om_fact_dim(om_facts *facts, const om_value *value, int64_t axis);
// The contents of a small value that is the same on every run.
bool om_fact_numbers(om_facts *facts, const om_value *value, om_numbers *numbers);

#endif
