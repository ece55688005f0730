// ONNX's text form, as onnx.parser reads it.
#ifndef OM_REPORT_ONNX_TEXT_H
#define OM_REPORT_ONNX_TEXT_H

#include "ir/graph.h"

// For a repro, fresh from om_model_read. The text form has no way to spell
// some malformed parts, such as an attribute without a type: `exact` says whether there were none.
const char *om_model_text(const om_model *model, bool *exact);

#endif
