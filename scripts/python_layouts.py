#!/usr/bin/python3
"""Usage: python_layouts.py INCLUDE_DIRECTORY... >src/runtimes/python/layout_tables.c

Prints where each version of CPython keeps what profkit reads. Each directory holds the Python.h of
one version, and the compiler works out the numbers. From 3.13 a directory also gives the layout of
the free-threaded build, and the place of each number in `_Py_DebugOffsets`.
"""
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

FIRST_SELF_DESCRIBING = 13


class Field(NamedTuple):
    """`expressions` has C for each minor version in which that changes; "" where it has gone."""
    name: str
    expressions: dict[int, str]
    described_as: str = ""
    described_since: int = FIRST_SELF_DESCRIBING


def at(structure: str, member: str) -> str:
    return f"offsetof({structure}, {member})"


def thread(member: str) -> str:
    return at("PyThreadState", member)


def frame(member: str) -> str:
    return at("_PyInterpreterFrame", member)


def old_frame(member: str) -> str:
    return at("PyFrameObject", member)


def code(member: str) -> str:
    return at("PyCodeObject", member)


def keys(member: str) -> str:
    return at("PyDictKeysObject", member)


FIELDS = [
    Field("RUNTIME_INTERPRETERS", {10: at("_PyRuntimeState", "interpreters.head")},
          "runtime_state.interpreters_head"),
    Field("RUNTIME_GIL", {10: at("_PyRuntimeState", "ceval.gil"), 12: ""}),
    Field("INTERPRETER_NEXT", {10: at("PyInterpreterState", "next")}, "interpreter_state.next"),
    Field("INTERPRETER_THREADS", {10: at("PyInterpreterState", "tstate_head"),
                                  11: at("PyInterpreterState", "threads.head")},
          "interpreter_state.threads_head"),
    Field("INTERPRETER_GIL", {12: at("PyInterpreterState", "ceval.gil")},
          "interpreter_state.ceval_gil"),
    Field("GIL_HOLDER", {10: at("struct _gil_runtime_state", "last_holder")}),
    Field("GIL_LOCKED", {10: at("struct _gil_runtime_state", "locked")}),
    Field("GIL_SIZE", {10: "sizeof(struct _gil_runtime_state)"}),
    Field("THREAD_NEXT", {10: thread("next")}, "thread_state.next"),
    Field("THREAD_PTHREAD", {10: thread("thread_id")}, "thread_state.thread_id"),
    Field("THREAD_NATIVE_ID", {11: thread("native_thread_id")}, "thread_state.native_thread_id"),
    Field("THREAD_FRAME", {10: thread("frame"), 11: "", 13: thread("current_frame")},
          "thread_state.current_frame"),
    Field("THREAD_CFRAME", {10: thread("cframe"), 13: ""}),
    Field("THREAD_DATA_TOP", {11: thread("datastack_top"), 13: ""}),
    Field("THREAD_DATA_LIMIT", {11: thread("datastack_limit"), 13: ""}),
    Field("CFRAME_PREVIOUS",
          {10: at("CFrame", "previous"), 11: at("_PyCFrame", "previous"), 13: ""}),
    Field("CFRAME_FRAME", {11: at("_PyCFrame", "current_frame"), 13: ""}),
    Field("FRAME_PREVIOUS", {10: old_frame("f_back"), 11: frame("previous")},
          "interpreter_frame.previous"),
    Field("FRAME_CODE", {10: old_frame("f_code"), 11: frame("f_code"), 13: frame("f_executable")},
          "interpreter_frame.executable"),
    Field("FRAME_INSTRUCTION",
          {10: old_frame("f_lasti"), 11: frame("prev_instr"), 13: frame("instr_ptr")},
          "interpreter_frame.instr_ptr"),
    Field("FRAME_LOCALS", {10: old_frame("f_localsplus"), 11: frame("localsplus")},
          "interpreter_frame.localsplus"),
    Field("FRAME_OWNER", {11: frame("owner")}, "interpreter_frame.owner"),
    Field("FRAME_IS_ENTRY", {11: frame("is_entry"), 12: ""}),
    Field("FRAME_STATE", {10: old_frame("f_state"), 11: ""}),
    Field("FRAME_SAVED_DEPTH", {10: old_frame("f_stackdepth"), 11: ""}),
    Field("FRAME_GENERATOR", {10: old_frame("f_gen"), 11: ""}),
    Field("FRAME_GLOBALS", {10: old_frame("f_globals"), 11: ""}),
    Field("FRAME_COPY_INDEX", {14: f"IF_FREE_THREADED({frame('tlbc_index')})"},
          "interpreter_frame.tlbc_index", 14),
    Field("CODE_NAME", {10: code("co_name"), 11: code("co_qualname")}, "code_object.qualname"),
    Field("CODE_FILE", {10: code("co_filename")}, "code_object.filename"),
    Field("CODE_LINES", {10: code("co_linetable")}, "code_object.linetable"),
    Field("CODE_FIRST_LINE", {10: code("co_firstlineno")}, "code_object.firstlineno"),
    Field("CODE_INSTRUCTIONS", {11: code("co_code_adaptive")}, "code_object.co_code_adaptive"),
    Field("CODE_COPIES", {14: f"IF_FREE_THREADED({code('co_tlbc')})"}, "code_object.co_tlbc", 14),
    Field("CODE_CONSTANTS", {10: code("co_consts"), 11: ""}),
    Field("FUNCTION_CODE", {10: at("PyFunctionObject", "func_code"), 11: ""}),
    Field("FUNCTION_NAME", {10: at("PyFunctionObject", "func_qualname"), 11: ""}),
    Field("FUNCTION_CLOSURE", {10: at("PyFunctionObject", "func_closure"), 11: ""}),
    Field("OBJECT_TYPE", {10: at("PyObject", "ob_type")}, "pyobject.ob_type"),
    Field("OBJECT_BODY", {10: "sizeof(PyObject)"}, "pyobject.size"),
    Field("OBJECT_LENGTH", {10: at("PyVarObject", "ob_size")}, "bytes_object.ob_size"),
    Field("OBJECT_DICT_BEFORE", {11: "3 * sizeof(void *)", 13: "-MANAGED_DICT_OFFSET"}),
    Field("TYPE_NAME", {10: at("PyTypeObject", "tp_name")}, "type_object.tp_name"),
    Field("TYPE_FLAGS", {10: at("PyTypeObject", "tp_flags")}, "type_object.tp_flags"),
    Field("TYPE_INSTANCE_SIZE", {13: at("PyTypeObject", "tp_basicsize")}),
    Field("TYPE_DICT_OFFSET", {10: at("PyTypeObject", "tp_dictoffset"), 11: ""}),
    Field("TYPE_DICT", {10: at("PyTypeObject", "tp_dict"), 11: ""}),
    Field("TYPE_ANCESTORS", {10: at("PyTypeObject", "tp_mro"), 11: ""}),
    Field("TYPE_SHARED_KEYS", {11: at("PyHeapTypeObject", "ht_cached_keys")},
          "heap_type_object.ht_cached_keys", 15),
    Field("TUPLE_ITEMS", {10: at("PyTupleObject", "ob_item"), 11: ""}),
    Field("BYTES_DATA", {10: at("PyBytesObject", "ob_sval")}, "bytes_object.ob_sval"),
    Field("STRING_LENGTH", {10: at("PyASCIIObject", "length")}, "unicode_object.length"),
    Field("STRING_STATE", {10: at("PyASCIIObject", "state")}, "unicode_object.state"),
    Field("STRING_ASCII_DATA", {10: "sizeof(PyASCIIObject)"}, "unicode_object.asciiobject_size"),
    Field("STRING_WIDE_DATA", {10: "sizeof(PyCompactUnicodeObject)"}),
    Field("STRING_WIDTH_BIT", {10: "STATE_BIT(kind)"}),
    Field("STRING_COMPACT_BIT", {10: "STATE_BIT(compact)"}),
    Field("STRING_ASCII_BIT", {10: "STATE_BIT(ascii)"}),
    Field("DICT_KEYS", {10: at("PyDictObject", "ma_keys")}, "dict_object.ma_keys"),
    Field("DICT_VALUES", {10: at("PyDictObject", "ma_values")}, "dict_object.ma_values"),
    Field("KEYS_INDEX_SIZE", {10: keys("dk_size"), 11: keys("dk_log2_index_bytes")}),
    Field("KEYS_KIND", {11: keys("dk_kind")}),
    Field("KEYS_COUNT", {10: keys("dk_nentries")}),
    Field("KEYS_INDEX", {10: keys("dk_indices")}),
    Field("VALUES_ITEMS", {11: at("PyDictValues", "values")}),
    Field("VALUES_ARE_VALID", {13: at("PyDictValues", "valid")}),
]

PROLOGUE = r"""
#define Py_BUILD_CORE 1
#define NDEBUG 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION == 10
/* No installed header has it. */
struct _dictkeysobject {
    Py_ssize_t dk_refcnt, dk_size;
    void *dk_lookup;
    Py_ssize_t dk_usable, dk_nentries;
    char dk_indices[];
};
#else
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#ifdef Py_GIL_DISABLED
#define IF_FREE_THREADED(value) (value)
#else
#define IF_FREE_THREADED(value) 0
#endif
#define STATE_BIT(member) ({ \
    PyASCIIObject text = {.state.member = 1}; \
    uint32_t word; \
    memcpy(&word, &text.state, sizeof word); \
    __builtin_ctz(word); })
"""


def print_field(field: Field, minor: int) -> str:
    """A C statement."""
    since = max((version for version in field.expressions if version <= minor), default=0)
    expression = field.expressions.get(since)
    if not expression:
        return ""
    is_described = field.described_as and minor >= field.described_since
    place = at("_Py_DebugOffsets", field.described_as) if is_described else "0"
    return f'printf("{field.name} %zu %zu\\n", (size_t)({expression}), (size_t){place});'


def measure(include: Path, minor: int, is_free_threaded: bool) -> list[list[str]]:
    statements = "\n".join(print_field(field, minor) for field in FIELDS)
    flags = ["-DPy_GIL_DISABLED=1"] if is_free_threaded else []
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "measure"
        subprocess.run(["cc", "-w", "-xc", "-", "-o", str(program), f"-I{include}",
                        f"-I{include}/internal/mimalloc", *flags], text=True, check=True,
                       input=f"{PROLOGUE}\nint main(void) {{\n{statements}\n}}\n")
        output = subprocess.run([program], text=True, check=True, stdout=subprocess.PIPE).stdout
    return [line.split() for line in output.splitlines()]


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * 8, subsequent_indent=" " * 8)


def table(include: Path, minor: int, is_free_threaded: bool) -> str:
    rows = measure(include, minor, is_free_threaded)
    offsets = " ".join(f"[PY_{name}]={value}," for name, value, _ in rows if value != "0")
    places = " ".join(f"[PY_{name}]={place}," for name, _, place in rows if place != "0")
    start = f"    {{{{{minor}, {str(is_free_threaded).lower()}, {{\n{wrapped(offsets)}\n    }}}}"
    return start + (f", {{\n{wrapped(places)}\n    }}}}," if places else "},")


def minor_version(include: Path) -> int:
    found = re.search(r"define PY_MINOR_VERSION\s+(\d+)", (include / "patchlevel.h").read_text())
    if not found:
        sys.exit(f"{include}/patchlevel.h names no version")
    return int(found.group(1))


def main(includes: list[Path]) -> None:
    print("/* Written by scripts/python_layouts.py from CPython's headers. Do not edit it. */")
    print('#include "runtimes/python/layout.h"\n\n/* clang-format off */')
    print("const struct python_layout_table PYTHON_LAYOUT_TABLES[] = {")
    for minor, include in sorted((minor_version(include), include) for include in includes):
        print(table(include, minor, False))
        if minor >= FIRST_SELF_DESCRIBING:
            print(table(include, minor, True))
    print("    {{0}},\n};")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main([Path(word) for word in sys.argv[1:]])
