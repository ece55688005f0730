// Where a code scanner should put a fault. The model names a path on the exporting machine, but an
// annotation only lands on a file of the repository, named from its root.
#ifndef OM_REPORT_ANNOTATION_H
#define OM_REPORT_ANNOTATION_H

#include "report/wording.h"

// Start one with just `ctx`. It remembers what it has looked up on disk.
typedef struct om_annotator {
    om_ctx *ctx;
    const char *root;
    om_map sources;
} om_annotator;

typedef struct om_annotation {
    const char *path;
    size_t line; // 0 if `path` is the model
} om_annotation;

// The repository's copy of the source file, or else the model. `source` may be NULL.
om_annotation om_annotate(om_annotator *annotator, const om_report *report,
                          const om_location *source);
// `details`, and the source line if the annotation does not stand there.
om_details om_annotation_details(om_ctx *ctx, om_annotation annotation, const om_location *source,
                                 om_details details);

#endif
