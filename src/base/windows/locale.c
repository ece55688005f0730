#include "base/os_locale.h"
#include "base/windows/win32.h"

#include <stdlib.h>

const char *om_os_english_locale(void) {
    return "en-US";
}

bool om_os_has_locale(const char *name) {
    wchar_t *wide = om_wide(name);
    bool found = strcmp(name, "C") == 0 || (wide && IsValidLocaleName(wide));
    free(wide);
    return found;
}
