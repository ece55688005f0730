// Targets whose tables come from probing the runtime itself, by tools/gen_targets.py.
#ifndef OM_TARGETS_PROBED_H
#define OM_TARGETS_PROBED_H

#include "targets/restriction.h"

enum { OM_PROBED_SLOTS = 3 };

typedef struct om_support {
    bool exists;
    // 1 << om_elem for each type that it refuses or computes wrongly: at its first input, at its
    // second, and at its first output.
    uint32_t lacking[OM_PROBED_SLOTS];
} om_support;

typedef struct om_probed {
    om_support operators[OM_OP_COUNT];
    const om_restriction *restrictions;
} om_probed;

extern const om_probed om_opencv_probed, om_openvino_probed, om_tensorrt_rtx_probed;

// `quirks` are the restrictions that no probe of a single node shows.
om_gap om_probed_gap(const om_target *target, const om_gap_query *query, const om_probed *table,
                     const om_restriction *quirks);

#endif
