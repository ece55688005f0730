// The places that diff and verify name. Each is an entry like a fault, so every format shows it.
#ifndef OM_REPORT_DIFFERENCES_H
#define OM_REPORT_DIFFERENCES_H

#include "report/page.h"
#include "report/wording.h"

void om_report_add_explanation(om_report *report, const om_explanation *explanation);
// The ranking of quantized nodes, and the list of those to exclude.
void om_add_damage_details(om_ctx *ctx, om_details *details, const om_report *report);
// The last line of `diff`. `claims` is what verify would say.
const char *om_diff_summary(om_ctx *ctx, const om_report *report, const char *claims);
// The fields that a difference has and a fault has not.
void om_add_difference_json(om_text *out, const om_entry *entry);
// The field "quantization", for a model that was ranked.
void om_add_explanation_json(om_text *out, const om_report *report);

// The error along the graph, as SVG with the culprits marked. Nothing if none was measured.
void om_put_error_plot(om_page *page, const om_report *report);
bool om_has_error_plot(const om_report *const *reports, size_t count);
extern const char om_error_plot_style[];

#endif
