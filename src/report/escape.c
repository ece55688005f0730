#include "report/escape.h"

#include <stdio.h>

typedef struct range {
    uint32_t first, last;
} range;

// Controls, invisible characters, line separators, and the marks that reorder text.
static const range HIDDEN[] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                               {0x200b, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x2069},
                               {0xfeff, 0xfeff}, {0xfff9, 0xffff}};
// East Asian scripts and emoji.
static const range WIDE[] = {{0x1100, 0x115f},  {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},
                             {0xf900, 0xfaff},  {0xff00, 0xff60}, {0x1f300, 0x1faff},
                             {0x20000, 0x3fffd}};

static bool within(uint32_t point, const range *ranges, size_t count) {
    for (size_t i = 0; i < count && ranges[i].first <= point; i++)
        if (point <= ranges[i].last)
            return true;
    return false;
}

// The length of the first character, or 0 if the bytes are not UTF-8.
static size_t decode(om_str text, uint32_t *point) {
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text.ptr[0];
    *point = lead;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > text.len)
        return 0;
    *point = lead & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text.ptr[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | ((uint8_t)text.ptr[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < LEAST[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

// The format for a character that is syntax under `escaping`, or NULL.
static const char *syntax_format(uint32_t point, om_escaping escaping) {
    static const struct {
        const char *characters, *format;
    } SYNTAX[] = {
        [OM_FOR_TERMINAL] = {"", ""},
        [OM_FOR_JSON] = {"\"\\", "\\%c"},
        [OM_FOR_HTML] = {"&<>\"'", "&#%u;"},
        [OM_FOR_GITHUB] = {"%", "%%%02X"},
        [OM_FOR_GITHUB_PROPERTY] = {"%:,", "%%%02X"},
    };
    bool is_syntax = point < 0x80 && strchr(SYNTAX[escaping].characters, (int)point);
    return is_syntax ? SYNTAX[escaping].format : NULL;
}

om_str om_escape_next(om_str *rest, om_escaping escaping, char scratch[OM_LONGEST_ESCAPE]) {
    uint32_t point;
    size_t length = decode(*rest, &point);
    om_str character = {rest->ptr, length ? length : 1};
    *rest = (om_str){rest->ptr + character.len, rest->len - character.len};
    const char *format;
    if (!length) {
        point = (uint8_t)character.ptr[0];
        format = escaping == OM_FOR_JSON ? "\\\\x%02x" : "\\x%02x";
    } else if (point == '\n') {
        return om_str_of("\\n");
    } else if (within(point, HIDDEN, OM_COUNT(HIDDEN))) {
        format = escaping == OM_FOR_JSON || point >= 0x80 ? "\\u%04x" : "\\x%02x";
    } else if (point == '#' && om_str_starts(*rest, "#[")) {
        // CI runners take "##[word]" for a command, anywhere in a line of their log.
        format = escaping == OM_FOR_JSON   ? "\\u%04x"
                 : escaping == OM_FOR_HTML ? "&#%u;"
                                           : "\\x%02x";
    } else {
        format = syntax_format(point, escaping);
    }
    if (!format)
        return character;
    snprintf(scratch, OM_LONGEST_ESCAPE, format, point);
    return om_str_of(scratch);
}

static bool is_plain(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= '9') || c == ' ' ||
           c == '_';
}

void om_escape(om_text *out, om_str text, om_escaping escaping) {
    while (text.len) {
        size_t plain = 0;
        while (plain < text.len && is_plain(text.ptr[plain]))
            plain++;
        om_text_add(out, (om_str){text.ptr, plain});
        text = om_str_slice(text, plain, text.len);
        char scratch[OM_LONGEST_ESCAPE];
        if (text.len)
            om_text_add(out, om_escape_next(&text, escaping, scratch));
    }
}

size_t om_escaped_width(om_str text) {
    size_t width = 0;
    while (text.len) {
        char scratch[OM_LONGEST_ESCAPE];
        om_str spelling = om_escape_next(&text, OM_FOR_TERMINAL, scratch);
        uint32_t point;
        decode(spelling, &point);
        width += point < 0x80 ? spelling.len : 1 + (size_t)within(point, WIDE, OM_COUNT(WIDE));
    }
    return width;
}
