// JSON on one line. `key` is NULL for an array's element, and for the document itself.
#ifndef OM_REPORT_JSON_WRITER_H
#define OM_REPORT_JSON_WRITER_H

#include "report/escape.h"

// `bracket` is '{' or '[', and '}' or ']'.
void om_json_open(om_text *out, const char *key, char bracket);
void om_json_close(om_text *out, char bracket);
// NULL, and a number that is not finite, become null.
void om_json_string(om_text *out, const char *key, const char *text);
void om_json_real(om_text *out, const char *key, double number);
void om_json_count(om_text *out, const char *key, uint64_t count);
void om_json_bool(om_text *out, const char *key, bool truth);
void om_json_strings(om_text *out, const char *key, const char *const *texts, size_t count);

#endif
