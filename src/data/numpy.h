// NumPy's file formats, read from memory. Bad bytes fail the job with a message that says why.
#ifndef OM_DATA_NUMPY_H
#define OM_DATA_NUMPY_H

#include "data/datum.h"

bool om_is_npy(om_str bytes);
bool om_is_npz(om_str bytes);

// A tensor that may point into `bytes`. NumPy saves the types that it lacks as opaque items: those
// of two bytes are read as bfloat16, and those of one as float8e4m3fn.
const om_datum *om_npy_read(om_ctx *ctx, om_str bytes);
// The arrays in the file's order, without ".npy" in their names.
om_named_data om_npz_read(om_ctx *ctx, om_str bytes);

#endif
