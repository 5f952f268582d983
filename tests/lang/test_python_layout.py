"""Holds every offset in PyLayout against the headers of each CPython that is installed.

$CGATTACH_PYTHONS adds further interpreters, by their paths and with spaces between them."""

import os
import re

import pytest

from runtimes import PYTHONS, python
from support import BUILD, ROOT, run

TYPES = dict(runtime="_PyRuntimeState", interpreter="PyInterpreterState", thread="PyThreadState",
             code="PyCodeObject", function="PyFunctionObject", type="PyTypeObject")
FRAME = "_PyInterpreterFrame"

# For each member: the minor version from which it is a field, of the structure in TYPES unless
# another is given; or None from where it is not used. A string alone is the field from 3.9 on.
FIELDS = {
    "runtime.interpreters": "interpreters.head",
    "runtime.finalizing": "_finalizing",
    "runtime.gil": {9: "ceval.gil", 12: None},
    "interpreter.next": "next",
    "interpreter.threads": {9: "tstate_head", 11: "threads.head"},
    "interpreter.modules": {9: "modules", 12: "imports.modules"},
    "interpreter.gil": {12: "ceval.gil"},
    "thread.next": "next",
    "thread.interpreter": "interp",
    "thread.pthread": "thread_id",
    "thread.frame": {9: "frame", 11: "cframe", 13: "current_frame"},
    "cframe.frame": {11: "_PyCFrame, current_frame", 13: None},
    "cframe.previous": {11: "_PyCFrame, previous", 13: None},
    "cframe.root": {11: "PyThreadState, root_cframe", 13: None},
    "frame.previous": {9: "PyFrameObject, f_back", 11: f"{FRAME}, previous"},
    "frame.code": {9: "PyFrameObject, f_code", 11: f"{FRAME}, f_code",
                   13: f"{FRAME}, f_executable"},
    "frame.instruction": {9: "PyFrameObject, f_lasti", 11: f"{FRAME}, prev_instr",
                          13: f"{FRAME}, instr_ptr"},
    "frame.owner": {12: f"{FRAME}, owner"},
    "frame.globals": {9: "PyFrameObject, f_globals", 11: None},
    "frame.copy_index": {14: f"{FRAME}, tlbc_index"},
    "code.first_line": "co_firstlineno",
    "code.file": "co_filename",
    "code.lines": {9: "co_lnotab", 10: "co_linetable"},
    "code.constants": "co_consts",
    "code.name": {9: "co_name", 11: "co_qualname"},
    "code.version": {12: "co_version"},
    "code.bytecode": {11: "co_code_adaptive"},
    "code.copies": {14: "co_tlbc"},
    "code.flags": {9: "co_flags", 11: None},
    "object.type": "PyObject, ob_type",
    "object.length": "PyVarObject, ob_size",
    "object.bytes": "PyBytesObject, ob_sval",
    "object.items": "PyTupleObject, ob_item",
    "object.type_name": "PyTypeObject, tp_name",
    "object.type_flags": "PyTypeObject, tp_flags",
    "object.shared_keys": {11: "PyHeapTypeObject, ht_cached_keys"},
    "string.state": "PyASCIIObject, state",
    "string.ascii_text": "PyCompactUnicodeObject, utf8_length",
    "string.compact_text": "PyUnicodeObject, data",
    "gc.state": "PyInterpreterState, gc",
    "gc.collecting": "struct _gc_runtime_state, collecting",
    "function.code": {9: "func_code", 11: None},
    "function.globals": {9: "func_globals", 11: None},
    "function.closure": {9: "func_closure", 11: None},
    "function.name": {9: "func_qualname", 11: None},
    "type.instance_size": {9: "tp_basicsize", 11: None},
    "type.dict": {9: "tp_dict", 11: None},
}
ONLY_FREE_THREADED = {"frame.copy_index", "code.copies"}
BIT_FIELDS = {"string.kind_bit"}  # offsetof cannot give these; no name is read if one is wrong
HEADERS = """#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
"""
FACTS = """import sys, sysconfig
print(sys.version_info.minor, sysconfig.get_path('include'), 't' in sys.abiflags)
print(next((line.split()[-1] for line in open('/proc/self/maps') if 'libpython' in line),
           sys.executable))"""


def members():
    header = re.sub(r"/\*.*?\*/", "", (ROOT / "src/lang/python/layout.h").read_text(), flags=re.S)
    groups = re.findall(r"\tstruct {(.*?)} (\w+);", header, re.S)
    return [f"{group}.{name}" for body, group in groups for name in re.findall(r"(\w+)[,;]", body)]


def true_offset(member, minor, is_free_threaded):
    """As an expression in C."""
    history = FIELDS[member] if isinstance(FIELDS[member], dict) else {9: FIELDS[member]}
    field = history.get(max((since for since in history if since <= minor), default=None))
    if not field or (member in ONLY_FREE_THREADED and not is_free_threaded):
        return "0"
    return f"offsetof({field if ',' in field else TYPES[member.split('.')[0]] + ', ' + field})"


@pytest.mark.parametrize("version", [*PYTHONS, *os.environ.get("CGATTACH_PYTHONS", "").split()])
def test_offsets_are_those_of_the_headers(version):
    program = python(version) if version in PYTHONS else version
    minor, headers, is_free_threaded, file = run(program, "-BSc", FACTS).stdout.split()
    offsets = run(BUILD / "tests" / "tools" / "python_layout", file).stdout.split()
    checks = [f'_Static_assert({true_offset(member, int(minor), is_free_threaded == "True")} == '
              f'{offset}, "{member}");'
              for member, offset in zip(members(), offsets, strict=True)
              if member not in BIT_FIELDS]

    run("gcc", "-fsyntax-only", "-w", "-I", headers, "-I", f"{headers}/internal", "-x", "c", "-",
        input=HEADERS + "\n".join(checks))
