// What session.c and ort.c say to each other, across a process boundary or not.
#ifndef OM_RUNTIME_MESSAGE_H
#define OM_RUNTIME_MESSAGE_H

#include "data/datum.h"

// A request starts with one of these. A reply starts with an om_error, followed by the message of
// that error or by what is listed here.
typedef enum om_request {
    // Library path. Reply: the runtime's version.
    OM_REQUEST_START,
    // Slot, whether to optimize, whether to use every core, model path or "", data folder or "";
    // the rest is the model unless there is a path.
    OM_REQUEST_LOAD,
    // Slot, input count, each input's name and datum, output count, each output's name.
    // Reply: each output's datum.
    OM_REQUEST_RUN,
} om_request;

enum { OM_SESSION_SLOTS = 2 };

void om_send_number(om_text *message, uint64_t number);
void om_send_bytes(om_text *message, om_str bytes);
void om_send_datum(om_text *message, const om_datum *datum);

// What is taken points into the message. One that ends too soon fails the job.
typedef struct om_inbox {
    om_ctx *ctx;
    om_str rest;
} om_inbox;

uint64_t om_take_number(om_inbox *inbox);
om_str om_take_bytes(om_inbox *inbox);
const om_datum *om_take_datum(om_inbox *inbox);

#endif
