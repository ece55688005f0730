#include "runtime/message.h"

void om_send_number(om_text *message, uint64_t number) {
    om_text_add(message, (om_str){(const char *)&number, sizeof number});
}

void om_send_bytes(om_text *message, om_str bytes) {
    om_send_number(message, bytes.len);
    om_text_add(message, bytes);
}

void om_send_datum(om_text *message, const om_datum *datum) {
    om_send_number(message, datum->kind);
    om_send_number(message, datum->elem);
    if (datum->kind != OM_DATUM_TENSOR) {
        om_send_number(message, datum->count);
        for (size_t i = 0; i < datum->count; i++)
            om_send_datum(message, datum->items[i]);
        return;
    }
    om_send_bytes(message, (om_str){(const char *)datum->dims, datum->rank * sizeof(int64_t)});
    if (datum->elem != OM_STRING)
        om_text_add(message, (om_str){datum->bytes, om_datum_size(datum)});
    for (size_t i = 0; datum->elem == OM_STRING && i < datum->count; i++)
        om_send_bytes(message, datum->strings[i]);
}

static om_str take(om_inbox *inbox, size_t size) {
    if (size > inbox->rest.len)
        om_fail(inbox->ctx, OM_ERROR_RUNTIME, "ONNX Runtime sent a damaged reply");
    om_str taken = om_str_slice(inbox->rest, 0, size);
    inbox->rest = om_str_slice(inbox->rest, size, SIZE_MAX);
    return taken;
}

uint64_t om_take_number(om_inbox *inbox) {
    uint64_t number;
    memcpy(&number, take(inbox, sizeof number).ptr, sizeof number);
    return number;
}

om_str om_take_bytes(om_inbox *inbox) {
    return take(inbox, om_take_number(inbox));
}

static const om_datum *take_tensor(om_inbox *inbox, om_elem elem) {
    om_ctx *ctx = inbox->ctx;
    om_str dims = om_take_bytes(inbox);
    om_datum *tensor =
        om_datum_tensor(ctx, elem, dims.len / sizeof(int64_t), om_copy(ctx, dims.ptr, dims.len, 1));
    if (elem != OM_STRING) {
        tensor->bytes = take(inbox, om_datum_size(tensor)).ptr;
        return tensor;
    }
    om_str *strings = OM_ARRAY(ctx, om_str, tensor->count);
    for (size_t i = 0; i < tensor->count; i++)
        strings[i] = om_take_bytes(inbox);
    tensor->strings = strings;
    return tensor;
}

const om_datum *om_take_datum(om_inbox *inbox) {
    om_datum_kind kind = (om_datum_kind)om_take_number(inbox);
    om_elem elem = (om_elem)om_take_number(inbox);
    if (kind == OM_DATUM_TENSOR)
        return take_tensor(inbox, elem);
    om_datum *container = om_datum_container(inbox->ctx, kind, om_take_number(inbox));
    container->elem = elem;
    for (size_t i = 0; i < container->count; i++)
        container->items[i] = om_take_datum(inbox);
    return container;
}
