#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "base/os_locale.h"

#include <locale.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

const char *om_os_english_locale(void) {
    return "en_US.UTF-8";
}

bool om_os_has_locale(const char *name) {
    locale_t locale = newlocale(LC_ALL_MASK, name, (locale_t)0);
    if (locale)
        freelocale(locale);
    return locale != (locale_t)0;
}
