// The values in ONNX's test_data_set folders. Nothing in a file says which message it holds.
#include "data/data.h"

#include "wire/onnx.h"
#include "wire/read.h"

#include <stdlib.h>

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

// A map has numbers or text as its keys.
typedef struct map_entry {
    int64_t number;
    om_str text;
    const om_datum *value;
} map_entry;
typedef OM_VEC(map_entry) map_entries;

static int by_key(const void *first, const void *second) {
    const map_entry *a = first, *b = second;
    size_t shorter = a->text.len < b->text.len ? a->text.len : b->text.len;
    int order = shorter ? memcmp(a->text.ptr, b->text.ptr, shorter) : 0;
    if (!order)
        order = (a->text.len > b->text.len) - (a->text.len < b->text.len);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

static map_entries decode_entries(om_ctx *ctx, om_str proto, int depth) {
    map_entries entries = {0};
    om_reader reader = om_reader_of(proto);
    for (om_field field; om_wire_next(&reader, &field);)
        if (field.tag == OM_TAG(MAP_STRING_KEYS, OM_WIRE_BYTES))
            OM_PUSH(ctx, entries, (map_entry){.text = field.bytes});
    om_scalars scalars = om_scalars_of(proto, MAP_KEYS, OM_WIRE_VARINT);
    for (uint64_t key; om_scalars_next(&scalars, &key);)
        OM_PUSH(ctx, entries, (map_entry){.number = (int64_t)key});
    datums values = decode_items(ctx, om_wire_message(ctx, proto, MAP_VALUES), depth);
    if (!values.count || values.count != entries.count)
        refuse(ctx);
    for (size_t i = 0; i < entries.count; i++)
        entries.items[i].value = values.items[i];
    qsort(entries.items, entries.count, sizeof *entries.items, by_key);
    return entries;
}

// The runtime holds a map as a vector of sorted keys and a vector of values.
static const om_datum *decode_map(om_ctx *ctx, om_str proto, int depth) {
    map_entries entries = decode_entries(ctx, proto, depth);
    int64_t count = (int64_t)entries.count;
    om_datum *keys =
        om_datum_tensor(ctx, entries.items->text.ptr ? OM_STRING : OM_INT64, 1, &count);
    om_datum *values = om_datum_tensor(ctx, entries.items->value->elem, 1, &count);
    size_t key_width = om_datum_width(keys), value_width = om_datum_width(values);
    char *key_bytes = om_alloc(ctx, entries.count, key_width);
    char *value_bytes = om_alloc(ctx, entries.count, value_width);
    for (size_t i = 0; i < entries.count; i++) {
        const map_entry *entry = &entries.items[i];
        if (entry->value->elem != values->elem || entry->value->count != 1 || !value_width)
            refuse(ctx);
        memcpy(key_bytes + i * key_width,
               keys->elem == OM_STRING ? (const void *)&entry->text : &entry->number, key_width);
        memcpy(value_bytes + i * value_width, entry->value->bytes, value_width);
    }
    keys->bytes = key_bytes;
    values->bytes = value_bytes;
    om_datum *map = om_datum_container(ctx, OM_DATUM_MAP, 2);
    map->items[0] = keys;
    map->items[1] = values;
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
