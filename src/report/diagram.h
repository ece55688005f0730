// A fault's path from cause to symptom as inline SVG, with the types on its edges.
#ifndef OM_REPORT_DIAGRAM_H
#define OM_REPORT_DIAGRAM_H

#include "report/page.h"
#include "report/report.h"

// One row as the file has it, and one as it is once repaired. Nothing for a fault without a path.
void om_put_diagram(om_page *page, const om_entry *entry);

#endif
