/* Joins a command that runs under --live to the real terminal, once the browser has closed. */
#pragma once

#include "cli/supervisor.h"

/* Both first print the command's saved output from `offset` on, and advance `offset`. */

/* Keeps back an unfinished last line if the command still runs, since that may be a prompt. */
void relay_print_backlog(Supervisor *supervisor, uint64_t *offset);

/* Passes input and output on until the command ends or the terminal goes away. */
void relay_run(Supervisor *supervisor, uint64_t *offset);
