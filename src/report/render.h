// The formats. Each appends to `out`, and takes its scratch memory from there too.
#ifndef OM_REPORT_RENDER_H
#define OM_REPORT_RENDER_H

#include "report/report.h"

void om_render_text(om_text *out, const om_report *report, bool color);
void om_render_json(om_text *out, const om_report *report);
void om_render_github(om_text *out, const om_report *report);
void om_render_sarif(om_text *out, const om_report *const *reports, size_t count);
// A fragment has no <html> around it.
void om_render_html(om_text *out, const om_report *const *reports, size_t count, bool fragment);

#endif
