// The locales that this machine has.
#ifndef OM_BASE_OS_LOCALE_H
#define OM_BASE_OS_LOCALE_H

#include <stdbool.h>

// What this system calls American English, which is ONNX Runtime's default.
const char *om_os_english_locale(void);
bool om_os_has_locale(const char *name);

#endif
