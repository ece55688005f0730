// Follows a value back to what decides its type, and its shape.
#ifndef OM_REPORT_WHY_H
#define OM_REPORT_WHY_H

#include "report/report.h"

// `run` is from om_inspect. Fails, with the nearest name, if no value or node has this one.
void om_report_add_why(om_report *report, om_run *run, const char *name);

#endif
