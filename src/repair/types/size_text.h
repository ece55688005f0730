// Size arithmetic as text: what the user's source says, and what a repair would correspond to.
#ifndef OM_REPAIR_TYPES_SIZE_TEXT_H
#define OM_REPAIR_TYPES_SIZE_TEXT_H

#include "ir/graph.h"

typedef enum om_evidence { OM_NO_EVIDENCE, OM_WAS_CUT, OM_WAS_NOT_CUT } om_evidence;

// Whether the source excerpt in the file shows int() around the node's expression.
om_evidence om_read_int_call(const om_node *node);
// Python for `value`, such as "int(x.shape[1] / 4) * 4". int() stands around `focus` if
// `cut_focus`, and around each other value that is marked as cut.
const char *om_size_text(om_ctx *ctx, const om_value *value, const om_value *focus, bool cut_focus);

#endif
