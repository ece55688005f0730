// An .npz file is a ZIP archive of .npy files. NumPy writes ZIP64 fields even for tiny ones.
#include "data/inflate.h"
#include "data/numpy.h"

enum {
    LOCAL_HEADER = 0x04034b50,
    DIRECTORY_ENTRY = 0x02014b50,
    DIRECTORY_END = 0x06054b50,
    DIRECTORY_END_64 = 0x06064b50,
    LOCATOR_64 = 0x07064b50,
};
enum { STORED = 0, DEFLATED = 8, BEST_DEFLATE_RATIO = 1032 };

typedef struct member {
    om_str name, packed;
    uint64_t size, method, crc;
    const om_datum *array;
} member;

bool om_is_npz(om_str bytes) {
    return om_str_starts(bytes, "PK\3\4") || om_str_starts(bytes, "PK\5\6");
}

static _Noreturn void damaged(om_ctx *ctx) {
    om_fail(ctx, OM_ERROR_FORMAT, "the archive is truncated or damaged");
}

static om_str span(om_ctx *ctx, om_str bytes, uint64_t at, uint64_t size) {
    if (at > bytes.len || size > bytes.len - at)
        damaged(ctx);
    return om_str_slice(bytes, at, at + size);
}

static uint64_t number(om_ctx *ctx, om_str bytes, uint64_t at, size_t width) {
    uint64_t value = 0;
    memcpy(&value, span(ctx, bytes, at, width).ptr, width);
    return value;
}

// From a record with this signature to the end of the bytes.
static om_str record(om_ctx *ctx, om_str bytes, uint64_t at, uint32_t signature) {
    if (number(ctx, bytes, at, 4) != signature)
        damaged(ctx);
    return om_str_slice(bytes, at, SIZE_MAX);
}

static om_str find_directory(om_ctx *ctx, om_str zip) {
    if (zip.len < 22)
        damaged(ctx);
    size_t end = zip.len - 22; // a comment may follow the last record
    while (number(ctx, zip, end, 4) != DIRECTORY_END)
        if (end-- == 0)
            damaged(ctx);
    if (end < 20 || number(ctx, zip, end - 20, 4) != LOCATOR_64)
        return span(ctx, zip, number(ctx, zip, end + 16, 4), number(ctx, zip, end + 12, 4));
    om_str wide = record(ctx, zip, number(ctx, zip, end - 12, 8), DIRECTORY_END_64);
    return span(ctx, zip, number(ctx, wide, 48, 8), number(ctx, wide, 40, 8));
}

static om_str zip64_fields(om_ctx *ctx, om_str extra) {
    while (extra.len >= 4) {
        om_str field = span(ctx, extra, 4, number(ctx, extra, 2, 2));
        if (number(ctx, extra, 0, 2) == 1)
            return field;
        extra = om_str_slice(extra, 4 + field.len, SIZE_MAX);
    }
    return extra;
}

// A field of all ones stands for the next of the ZIP64 fields.
static uint64_t widened(om_ctx *ctx, om_str entry, size_t at, om_str *wide) {
    uint64_t value = number(ctx, entry, at, 4);
    if (value != UINT32_MAX)
        return value;
    value = number(ctx, *wide, 0, 8);
    *wide = om_str_slice(*wide, 8, SIZE_MAX);
    return value;
}

static member take_member(om_ctx *ctx, om_str zip, om_str *directory) {
    om_str entry = record(ctx, *directory, 0, DIRECTORY_ENTRY);
    member file = {.method = number(ctx, entry, 10, 2), .crc = number(ctx, entry, 16, 4)};
    file.name = span(ctx, entry, 46, number(ctx, entry, 28, 2));
    om_str extra = span(ctx, entry, 46 + file.name.len, number(ctx, entry, 30, 2));
    om_str wide = zip64_fields(ctx, extra);
    file.size = widened(ctx, entry, 24, &wide);
    uint64_t packed_size = widened(ctx, entry, 20, &wide);
    om_str local = record(ctx, zip, widened(ctx, entry, 42, &wide), LOCAL_HEADER);
    uint64_t start = 30 + number(ctx, local, 26, 2) + number(ctx, local, 28, 2);
    file.packed = span(ctx, local, start, packed_size);
    size_t entry_size = 46 + file.name.len + extra.len + number(ctx, entry, 32, 2);
    *directory = om_str_slice(entry, entry_size, SIZE_MAX);
    return file;
}

static void read_member(om_ctx *ctx, void *argument) {
    member *file = argument;
    om_str bytes = file->packed;
    if (file->method == DEFLATED) {
        if (file->size / BEST_DEFLATE_RATIO > file->packed.len)
            damaged(ctx);
        char *unpacked = om_alloc(ctx, file->size, 1);
        if (!om_inflate(file->packed, unpacked, file->size))
            damaged(ctx);
        bytes = (om_str){unpacked, file->size};
    } else if (file->method != STORED) {
        om_fail(ctx, OM_ERROR_FORMAT, "it is compressed in a way that NumPy does not use");
    }
    if (om_crc32(bytes) != file->crc)
        om_fail(ctx, OM_ERROR_FORMAT, "it is damaged: its checksum is wrong");
    file->array = om_npy_read(ctx, bytes);
}

om_named_data om_npz_read(om_ctx *ctx, om_str bytes) {
    om_named_data arrays = {0};
    size_t claimed = 0;
    for (om_str directory = find_directory(ctx, bytes); directory.len;) {
        member file = take_member(ctx, bytes, &directory);
        // Members that overlap could unpack without bound.
        claimed += file.packed.len;
        if (claimed > bytes.len)
            damaged(ctx);
        if (om_str_ends(file.name, ".pkl"))
            om_fail(ctx, OM_ERROR_FORMAT,
                    "it holds pickled Python objects, as torch.save writes them, which are never "
                    "read; use numpy.savez");
        if (om_str_ends(file.name, "/") || om_str_starts(file.name, "__MACOSX/"))
            continue;
        if (om_str_ends(file.name, ".npy"))
            file.name.len -= strlen(".npy");
        om_error error = om_try(ctx, read_member, &file);
        if (error != OM_OK)
            om_fail(ctx, error, "array '%.*s': %s", OM_S(file.name), om_ctx_message(ctx));
        OM_PUSH(ctx, arrays, ((om_named_datum){file.name, file.array}));
    }
    return arrays;
}
