/* Looks things up in CPython's dictionaries and instances. Any address may be garbage, and the
 * target may be changing them, so a result must be checked. Each function gives 0 for none. */
#pragma once

#include "lang/python/reader.h"

/* How many items a dictionary has. */
uint64_t py_dict_size(PyReader *reader, uint64_t dict);

/* Calls `visit` with each value, unless there are more than `most`. */
void py_dict_visit(PyReader *reader, uint64_t dict, uint64_t most,
                   void (*visit)(void *context, uint64_t value), void *context);

/* The value of a key that is a str. This goes through all the keys. */
uint64_t py_dict_find_string(PyReader *reader, uint64_t dict, const char *key);

/* The value of a key that is an int from 0 to 2^60. Only its hash is compared. */
uint64_t py_dict_find_number(PyReader *reader, uint64_t dict, uint64_t key);

/* The dictionary of a module's variables. */
uint64_t py_module_dict(PyReader *reader, uint64_t module);

/* An attribute of an instance of a class that was written in Python and has no __slots__. */
uint64_t py_instance_find(PyReader *reader, uint64_t instance, const char *name);
