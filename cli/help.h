// The program's description of itself and of its codes.
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "arguments.h"

#include <stdio.h>

// About one command, or about all for NO_COMMAND.
void print_help(command_id id, FILE *stream);
// Returns the exit code.
int explain(const request *request);

#endif
