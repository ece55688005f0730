#include "run/run.h"

static const om_code_info CODES[] = {
#define OM_CODE(id, name, title, explanation) {name, title, explanation},
#include "run/codes/all.def"
#undef OM_CODE
};

const om_code_info *om_code_about(om_code code) {
    return &CODES[code];
}

om_code om_code_find(const char *name) {
    size_t code = 0;
    while (code < OM_CODE_COUNT && strcmp(CODES[code].name, name) != 0)
        code++;
    return (om_code)code;
}

const char *om_grade_name(om_grade grade) {
    static const char *const NAMES[] = {"exact", "verified", "inferred", "lossy", "guess"};
    return NAMES[grade];
}
