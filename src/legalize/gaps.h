// Reports the nodes that the opset or the target does not take, and commits their remedies.
#ifndef OM_LEGALIZE_GAPS_H
#define OM_LEGALIZE_GAPS_H

#include "run/run.h"

// What an earlier repair has to do with a node.
typedef struct om_history {
    om_fault *cause; // gave the node its types; an exact remedy is then part of that repair
    bool is_risky;   // the target takes it, but the repair must not leave it so
} om_history;

typedef struct om_gap_scope {
    bool awaits_lowering; // the gaps of a target that converts do not count yet
    bool operators_only;  // only those that the target lacks altogether
    // These may be NULL. The second says how to compute in that type in the source.
    om_history (*history_of)(void *user, const om_node *node);
    const char *(*advise)(void *user, om_elem elem);
    void *user;
} om_gap_scope;

// Needs types. Returns whether it edited the model.
bool om_mend_gaps(om_run *run, om_gap_scope scope);

// The code of the target's faults about a topic, such as "operator".
om_code om_target_code(const om_run *run, const char *topic);
// The target, as one who rejects a model.
unsigned om_target_rejecter(const om_run *run);

#endif
