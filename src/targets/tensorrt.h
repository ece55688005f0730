// TensorRT's tables.
#ifndef OM_TARGETS_TENSORRT_H
#define OM_TARGETS_TENSORRT_H

#include "targets/restriction.h"

enum { OM_TRT_8_6 = 806, OM_TRT_10 = 1000, OM_TRT_11 = 1100 };

// Each takes what the ones before it take.
typedef enum om_trt_operands { OM_FLOATS_ONLY, OM_NUMBERS_ONLY, OM_ALL_OPERANDS } om_trt_operands;

typedef struct om_trt_operator {
    int since; // the first release that has it; 0 if none does
    om_trt_operands in_8, in_10;
} om_trt_operator;

extern const om_trt_operator om_trt_operators[OM_OP_COUNT];
extern const om_restriction om_trt_restrictions[];

#endif
