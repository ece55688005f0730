// Checks many models on all cores, and prints their reports in order.
#ifndef CLI_BATCH_H
#define CLI_BATCH_H

#include "arguments.h"

// Returns the worst exit code.
int check_all(const request *request);

#endif
