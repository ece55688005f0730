// The sentences that several formats share. They come unescaped.
#ifndef OM_REPORT_WORDING_H
#define OM_REPORT_WORDING_H

#include "report/report.h"

// "1 fault", "2 faults".
const char *om_counted(om_ctx *ctx, size_t count, const char *noun);
// "error", "warning", or "fixed" once `fix` has repaired it.
const char *om_severity(const om_report *report, const om_entry *entry);
// For code scanners: "error", "warning", or "note" for a repair that needs no second look.
const char *om_level(const om_report *report, const om_entry *entry);
// The fault, or the repair once it is made.
const char *om_headline(om_ctx *ctx, const om_report *report, const om_entry *entry);
// "node Max_3 in function Clamp", or NULL.
const char *om_node_text(om_ctx *ctx, const om_entry *entry);
// "swin.py:13", or NULL.
const char *om_location_text(om_ctx *ctx, const om_location *location);

typedef struct om_detail {
    const char *label, *text; // `label` is NULL for an item of a list under the one before
} om_detail;
typedef OM_VEC(om_detail) om_details;

// Everything under an entry's headline and source line, with long lists cut.
om_details om_entry_details(om_ctx *ctx, const om_report *report, const om_entry *entry);
// The remarks on a whole model that come before its summary.
om_details om_report_details(om_ctx *ctx, const om_report *report);
// The last line: what was found, or done.
const char *om_report_summary(om_ctx *ctx, const om_report *report);
// The failure, with the model's name unless it has that already.
const char *om_report_failure(om_ctx *ctx, const om_report *report);

#endif
