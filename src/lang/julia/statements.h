/* Which top-level statement a process is running. Julia keeps its place in two variables for error
 * messages, while the statement's code may have only the lines of a macro. */
#pragma once

#include "module/maps.h"

typedef struct {
	uint64_t file; /* the address of a text */
	int32_t line;  /* 0 if it is not known */
} JuliaStatement;

/* For any thread. */
typedef struct JuliaStatements JuliaStatements;

JuliaStatements *julia_statements_new(uint64_t file_variable, uint64_t line_variable);
void julia_statements_free(JuliaStatements *statements);

/* Reads the variables through `tid`, and remembers them for `now_ns`. */
JuliaStatement julia_statements_read(JuliaStatements *statements, pid_t tid, int64_t now_ns);

/* For a sample whose thread was not stopped: what the readings before and after it agree on. If its
 * statement `is_still_running`, they need only agree on the file, which a nested eval changes. */
JuliaStatement julia_statements_at(JuliaStatements *statements, int64_t time_ns,
                                   bool is_still_running);
