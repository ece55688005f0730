// Turns the overlay back into protobuf.
#ifndef OM_IO_ENCODE_H
#define OM_IO_ENCODE_H

#include "io/model.h"
#include "wire/write.h"

// Says where a tensor's data is to lie, or returns NULL to leave it where it is.
typedef const om_external *om_placer(void *user, const om_tensor *tensor);

typedef struct om_encoder {
    om_writer writer;
    const om_model *model;
    om_placer *place; // may be NULL
    void *user;
    size_t weights; // for om_file_pass_weights
} om_encoder;

// The pieces borrow from the model and its file; the late ones are the data of narrowed tensors.
// `place` is asked once for each dense tensor.
om_writer om_encode_model(om_ctx *ctx, const om_model *model, om_placer *place, void *user);

// Each of these writes one field of that number.
void om_encode_tensor(om_encoder *encoder, uint32_t number, const om_tensor *tensor, om_str name);
void om_encode_decl(om_encoder *encoder, uint32_t number, const om_decl *decl);
void om_encode_type(om_encoder *encoder, uint32_t number, const om_decl *decl, om_str source);

#endif
