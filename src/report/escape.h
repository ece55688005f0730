// Names come from the model, and may hold any bytes. Each format gets them as inert, valid UTF-8.
#ifndef OM_REPORT_ESCAPE_H
#define OM_REPORT_ESCAPE_H

#include "base/str.h"

typedef enum om_escaping {
    OM_FOR_TERMINAL,
    OM_FOR_JSON,
    OM_FOR_HTML,
    OM_FOR_GITHUB,          // a workflow command's message
    OM_FOR_GITHUB_PROPERTY, // its file= or title=
} om_escaping;

enum { OM_LONGEST_ESCAPE = 16 };

// Takes one character from `rest`, which is not empty, and returns its spelling. That may lie in
// `scratch`.
om_str om_escape_next(om_str *rest, om_escaping escaping, char scratch[OM_LONGEST_ESCAPE]);
void om_escape(om_text *out, om_str text, om_escaping escaping);
// The columns that a terminal gives the escaped text.
size_t om_escaped_width(om_str text);

#endif
