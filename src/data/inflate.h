// DEFLATE (RFC 1951) and its checksum, for compressed .npz files.
#ifndef OM_DATA_INFLATE_H
#define OM_DATA_INFLATE_H

#include "base/str.h"

// False unless `packed` unpacks to exactly `size` bytes.
bool om_inflate(om_str packed, char *out, size_t size);
uint32_t om_crc32(om_str bytes);

#endif
