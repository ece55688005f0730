// Data in another element type than the model's.
#ifndef OM_DATA_CONVERT_H
#define OM_DATA_CONVERT_H

#include "data/datum.h"

// A tensor, or a sequence of them, as `elem`. Floats are rounded to floats. NULL if that loses
// anything else, and then `misfit` is a number that does not fit, or NULL if none could.
const om_datum *om_datum_convert(om_ctx *ctx, const om_datum *datum, om_elem elem,
                                 const char **misfit);
// NumPy does not record which of ml_dtypes' types of 8 bits or fewer it saved, and gives each
// element a byte. Reads such an array as `elem`, if that is one of them.
const om_datum *om_datum_of_opaque(om_ctx *ctx, const om_datum *array, om_elem elem);

#endif
