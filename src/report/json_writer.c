#include "report/json_writer.h"

#include <inttypes.h>
#include <math.h>

static void begin(om_text *out, const char *key) {
    if (out->len && !strchr("{[\n", out->bytes[out->len - 1]))
        om_text_add(out, om_str_of(","));
    if (key) {
        om_text_add(out, om_str_of("\""));
        om_text_add(out, om_str_of(key));
        om_text_add(out, om_str_of("\":"));
    }
}

static void add_literal(om_text *out, const char *key, const char *literal) {
    begin(out, key);
    om_text_add(out, om_str_of(literal));
}

void om_json_open(om_text *out, const char *key, char bracket) {
    begin(out, key);
    om_text_add(out, (om_str){&bracket, 1});
}

void om_json_close(om_text *out, char bracket) {
    om_text_add(out, (om_str){&bracket, 1});
}

void om_json_string(om_text *out, const char *key, const char *text) {
    add_literal(out, key, text ? "\"" : "null");
    if (text) {
        om_escape(out, om_str_of(text), OM_FOR_JSON);
        om_text_add(out, om_str_of("\""));
    }
}

void om_json_real(om_text *out, const char *key, double number) {
    char *digits = om_format(out->ctx, "%.9g", number);
    // The program that embeds us may have set a locale with a decimal comma.
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    add_literal(out, key, isfinite(number) ? digits : "null");
}

void om_json_count(om_text *out, const char *key, uint64_t count) {
    begin(out, key);
    om_text_printf(out, "%" PRIu64, count);
}

void om_json_bool(om_text *out, const char *key, bool truth) {
    add_literal(out, key, truth ? "true" : "false");
}

void om_json_strings(om_text *out, const char *key, const char *const *texts, size_t count) {
    om_json_open(out, key, '[');
    for (size_t i = 0; i < count; i++)
        om_json_string(out, NULL, texts[i]);
    om_json_close(out, ']');
}
