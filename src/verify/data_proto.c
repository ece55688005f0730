// The values in ONNX's test_data_set folders. Nothing in a file says which message it holds.
#include "verify/data.h"

#include "wire/onnx.h"
#include "wire/read.h"

// The fields of SequenceProto and OptionalProto, which are numbered alike, and of MapProto.
enum { NAME = 1, TENSORS = 3, SPARSE_TENSORS, SEQUENCES, MAPS, OPTIONALS };
enum { MAP_KEY_TYPE = 2, MAP_KEYS, MAP_STRING_KEYS, MAP_VALUES };

typedef OM_VEC(const om_datum *) datums;

static const om_datum *decode(om_ctx *ctx, om_str proto, unsigned holder, int depth);

static _Noreturn void refuse(om_ctx *ctx) {
    om_fail(ctx, OM_ERROR_FORMAT, "it is damaged, or is not an ONNX tensor, sequence or optional");
}

static const om_datum *decode_tensor(om_ctx *ctx, om_str proto) {
    const om_tensor *stored = om_tensor_parse(ctx, proto);
    if (!stored || !stored->elem || stored->elem >= OM_ELEM_COUNT)
        refuse(ctx);
    if (stored->external)
        om_fail(ctx, OM_ERROR_FORMAT, "its data is external; save the tensor with its data inside");
    om_datum *tensor = om_datum_tensor(ctx, stored->elem, (size_t)stored->rank, stored->dims);
    om_str bytes = {0};
    if (stored->elem == OM_STRING
            ? !om_tensor_strings(ctx, stored, &tensor->strings)
            : !om_tensor_bytes(ctx, stored, &bytes) || bytes.len != om_datum_size(tensor))
        om_fail(ctx, OM_ERROR_FORMAT, "the amount of data does not fit %s",
                om_datum_describe(ctx, tensor));
    if (stored->elem != OM_STRING)
        tensor->bytes = bytes.ptr;
    return tensor;
}

static datums decode_items(om_ctx *ctx, om_str proto, int depth) {
    datums items = {0};
    om_reader reader = om_reader_of(proto);
    for (om_field field; om_wire_next(&reader, &field);) {
        unsigned number = field.tag >> 3;
        if (number < TENSORS || number > OPTIONALS || field.tag != OM_TAG(number, OM_WIRE_BYTES))
            continue;
        const om_datum *item = decode(ctx, field.bytes, number, depth + 1);
        OM_PUSH(ctx, items, item);
    }
    return items;
}

static const om_datum *decode_keys(om_ctx *ctx, om_str proto) {
    OM_VEC(om_str) strings = {0};
    OM_VEC(uint64_t) numbers = {0};
    om_reader reader = om_reader_of(proto);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(MAP_STRING_KEYS, OM_WIRE_BYTES))
            OM_PUSH(ctx, strings, field.bytes);
    om_scalars scalars = om_scalars_of(proto, MAP_KEYS, OM_WIRE_VARINT);
    for (uint64_t key; om_scalars_next(&scalars, &key);)
        OM_PUSH(ctx, numbers, key);
    int64_t count = (int64_t)(strings.count ? strings.count : numbers.count);
    om_datum *keys = om_datum_tensor(ctx, strings.count ? OM_STRING : OM_INT64, 1, &count);
    if (strings.count)
        keys->strings = strings.items;
    else
        keys->bytes = (const char *)numbers.items;
    return keys;
}

static bool key_precedes(const om_datum *keys, size_t a, size_t b) {
    if (keys->elem != OM_STRING)
        return om_datum_int(keys, a) < om_datum_int(keys, b);
    om_str first = keys->strings[a], second = keys->strings[b];
    int order = memcmp(first.ptr, second.ptr, first.len < second.len ? first.len : second.len);
    return order ? order < 0 : first.len < second.len;
}

// Joins one element of each source into a vector.
static const om_datum *gather(om_ctx *ctx, const om_datum *const *sources, bool one_source,
                              const size_t *order, size_t count) {
    om_elem elem = sources[0]->elem;
    size_t width = elem == OM_STRING ? sizeof(om_str) : om_elem_about(elem)->bits / 8;
    char *joined = om_alloc(ctx, count, width);
    for (size_t i = 0; i < count; i++) {
        const om_datum *source = sources[one_source ? 0 : order[i]];
        if (source->kind != OM_DATUM_TENSOR || source->elem != elem || !width ||
            (!one_source && source->count != 1))
            refuse(ctx);
        memcpy(joined + i * width, source->bytes + (one_source ? order[i] * width : 0), width);
    }
    om_datum *vector = om_datum_tensor(ctx, elem, 1, &(int64_t){(int64_t)count});
    vector->bytes = joined;
    return vector;
}

// The runtime holds a map as a vector of sorted keys and a vector of values.
static const om_datum *decode_map(om_ctx *ctx, om_str proto, int depth) {
    const om_datum *keys = decode_keys(ctx, proto);
    datums values = decode_items(ctx, om_wire_message(ctx, proto, MAP_VALUES), depth);
    if (!values.count || values.count != keys->count)
        refuse(ctx);
    size_t *order = OM_ARRAY(ctx, size_t, keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        size_t at = i;
        for (; at && key_precedes(keys, i, order[at - 1]); at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    om_datum *map = om_datum_container(ctx, OM_DATUM_MAP, 2);
    map->items[0] = gather(ctx, &keys, true, order, keys->count);
    map->items[1] = gather(ctx, values.items, false, order, keys->count);
    return map;
}

// `holder` is the field of a sequence that would hold such a message.
static const om_datum *decode(om_ctx *ctx, om_str proto, unsigned holder, int depth) {
    if (depth > OM_DATUM_MAX_DEPTH)
        om_fail(ctx, OM_ERROR_LIMIT, "its values are nested too deeply");
    if (!om_wire_valid(proto) || holder == SPARSE_TENSORS)
        refuse(ctx);
    if (holder == TENSORS)
        return decode_tensor(ctx, proto);
    if (holder == MAPS)
        return decode_map(ctx, proto, depth);
    datums items = decode_items(ctx, proto, depth);
    if (holder == OPTIONALS)
        return items.count ? items.items[0] : om_datum_container(ctx, OM_DATUM_NONE, 0);
    om_datum *sequence = om_datum_container(ctx, OM_DATUM_SEQUENCE, items.count);
    for (size_t i = 0; i < items.count; i++) {
        if (items.items[i]->kind == OM_DATUM_NONE)
            om_fail(ctx, OM_ERROR_FORMAT, "ONNX Runtime has no sequences of optionals");
        sequence->items[i] = items.items[i];
    }
    return sequence;
}

// A declared type can be wrong, and a plain tensor often stands for an optional one.
static unsigned holder_of(om_str proto, om_type type) {
    unsigned wrapper = om_type_wrapper(type);
    if (om_wire_string(proto, OM_PB_TENSOR_RAW).ptr || om_wire_string(proto, OM_PB_TENSOR_NAME).ptr)
        return TENSORS;
    if (wrapper == OM_WRAP_OPTIONAL)
        return OPTIONALS;
    if (wrapper >= OM_WRAP_MAP)
        return MAPS;
    return wrapper == OM_WRAP_SEQUENCE || om_wire_string(proto, TENSORS).ptr ? SEQUENCES : TENSORS;
}

om_named_datum om_data_decode(om_ctx *ctx, om_str proto, om_type type) {
    unsigned holder = holder_of(proto, type);
    return (om_named_datum){om_wire_string(proto, holder == TENSORS ? OM_PB_TENSOR_NAME : NAME),
                            decode(ctx, proto, holder, 0)};
}
