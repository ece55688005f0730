// Output under construction. Layout is added as it is; everything else is escaped on the way in.
#ifndef OM_REPORT_PAGE_H
#define OM_REPORT_PAGE_H

#include "report/escape.h"

typedef struct om_page {
    om_text text;
    om_escaping escaping;
    bool color;
} om_page;

// Adds `layout`, with these placeholders filled in:
//   %s  a string, escaped; NULL counts as empty
//   %t  an om_str, escaped
//   %r  a string of our own, as it is
//   %z  a size_t
//   %c  a terminal style such as "1;31", or "0" to end it; dropped unless the page has colour
void om_put(om_page *page, const char *layout, ...);

#endif
