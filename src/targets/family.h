// A family is a runtime with its releases. Each has a file here, and a line in targets.c.
#ifndef OM_TARGETS_FAMILY_H
#define OM_TARGETS_FAMILY_H

#include "ops/schema.h"

// Releases are 100 * major + minor. A bare major asks for this minor, and no version for this
// major too.
enum { OM_NEWEST_PART = 99 };

enum { OM_COMPLEX_TYPES = 1 << OM_COMPLEX64 | 1 << OM_COMPLEX128 };

typedef struct om_family {
    const char *prefix, *example; // "ort", "1.24"; no example if it takes no version
    // The nearest release at or below `release` that is known, or else the oldest.
    om_target (*describe)(om_ctx *ctx, int release);
} om_family;

extern const om_family om_ort_family, om_tensorrt_family, om_tensorrt_rtx_family,
    om_openvino_family, om_opencv_family;

#endif
