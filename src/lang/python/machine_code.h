/* Tells which machine code is the interpreter's own, also in a file that has been stripped. */
#pragma once

#include "module/module.h"

typedef struct PyMachineCode PyMachineCode;

/* For a module that holds CPython. It reads the file, which takes milliseconds. */
PyMachineCode *py_machine_code_new(Module *module);
void py_machine_code_free(PyMachineCode *code);

bool py_machine_code_is_interpreter(const PyMachineCode *code, CodeAddress place);

/* Whether the place is in _PyEval_EvalFrameDefault, or in the cold part that gcc splits from it. */
bool py_machine_code_is_loop(const PyMachineCode *code, CodeAddress place);
