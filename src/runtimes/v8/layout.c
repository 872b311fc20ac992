#include "runtimes/v8/layout.h"

#include <stdio.h>

/* What the constants leave out, in some versions or in all. */
struct release {
    int32_t major, minor;
    int32_t bytecode_positions;
    int32_t code_data, code_positions, code_flags, code_size, code_stream;
    int32_t regexp_kind, position_flag_bits;
    bool has_known_translations;
};

static const struct release RELEASES[] = {
    {10, 2, 32, 16, 24, 48, 40, 0, 3, 1},       /* Node.js 18 */
    {11, 3, 32, 16, 24, 48, 56, 32, 3, 1},      /* 20 */
    {12, 4, 24, 8, 16, 48, 52, 32, 3, 1},       /* 22 */
    {13, 6, 24, 8, 16, 52, 56, 32, 3, 1, true}, /* 24 */
    {14, 1, 24, 8, 16, 52, 56, 32, 3, 2},       /* 25 */
    {14, 6, 24, 8, 16, 52, 56, 32, 4, 2},       /* 26 */
};

enum { MOST_SPELLINGS = 3, REQUIRED = INT32_MIN };

struct constant {
    size_t place;     /* in the layout */
    int32_t fallback; /* for the versions that do not export it, or REQUIRED */
    const char *names[MOST_SPELLINGS];
};

#define AT(field) offsetof(struct v8_layout, field)

static const struct constant CONSTANTS[] = {
    {AT(types[V8_BYTE_ARRAY]), REQUIRED, {"type_ByteArray__BYTE_ARRAY_TYPE"}},
    {AT(types[V8_BYTECODE]), REQUIRED, {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {AT(types[V8_CODE]), REQUIRED, {"type_Code__CODE_TYPE"}},
    {AT(types[V8_DEBUG_INFO]), 0, {"type_DebugInfo__DEBUG_INFO_TYPE"}},
    {AT(types[V8_INSTRUCTION_STREAM]), 0, {"type_InstructionStream__INSTRUCTION_STREAM_TYPE"}},
    {AT(types[V8_INTERPRETER_DATA]), 0, {"type_InterpreterData__INTERPRETER_DATA_TYPE"}},
    {AT(types[V8_MAP]), REQUIRED, {"type_Map__MAP_TYPE"}},
    {AT(types[V8_SCOPE_INFO]), REQUIRED, {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {AT(types[V8_SCRIPT]), REQUIRED, {"type_Script__SCRIPT_TYPE"}},
    {AT(types[V8_SHARED_INFO]), REQUIRED, {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {AT(types[V8_SHARED_INFO_WRAPPER]),
     0,
     {"type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"}},
    {AT(types[V8_TRUSTED_BYTE_ARRAY]), 0, {"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"}},
    {AT(first_nonstring_type), REQUIRED, {"FirstNonstringType"}},
    {AT(first_script_object_type), REQUIRED, {"SpecialAPIObjectType"}},
    {AT(map_type), REQUIRED, {"class_Map__instance_type__uint16_t"}},

    {AT(string.length), REQUIRED, {"class_String__length__int32_t"}},
    {AT(string.characters), REQUIRED, {"class_SeqOneByteString__chars__char"}},
    {AT(string.first), REQUIRED, {"class_ConsString__first__String"}},
    {AT(string.second), REQUIRED, {"class_ConsString__second__String"}},
    {AT(string.parent), REQUIRED, {"class_SlicedString__parent__String"}},
    {AT(string.offset), REQUIRED, {"class_SlicedString__offset__SMI"}},
    {AT(string.actual), REQUIRED, {"class_ThinString__actual__String"}},
    {AT(string.resource), REQUIRED, {"class_ExternalString__resource__Object"}},
    {AT(string.form_mask), REQUIRED, {"StringRepresentationMask"}},
    {AT(string.sequential), REQUIRED, {"SeqStringTag"}},
    {AT(string.concatenated), REQUIRED, {"ConsStringTag"}},
    {AT(string.sliced), REQUIRED, {"SlicedStringTag"}},
    {AT(string.thin), REQUIRED, {"ThinStringTag"}},
    {AT(string.external), REQUIRED, {"ExternalStringTag"}},
    {AT(string.one_byte), REQUIRED, {"OneByteStringTag"}},

    {AT(frame.context), REQUIRED, {"off_fp_context"}},
    {AT(frame.webassembly_type), -1, {"frametype_WasmFrame"}},
    {AT(frame.closure), REQUIRED, {"off_fp_function"}},
    {AT(frame.bytecode), REQUIRED, {"off_fp_bytecode_array"}},
    {AT(frame.bytecode_offset), REQUIRED, {"off_fp_bytecode_offset"}},
    {AT(registers.bytecode), -1, {"InterpreterBytecodeArrayRegister"}},
    {AT(registers.bytecode_offset), -1, {"InterpreterBytecodeOffsetRegister"}},
    {AT(registers.closure), -1, {"JSFunctionRegister"}},

    {AT(closure_shared), REQUIRED, {"class_JSFunction__shared__SharedFunctionInfo"}},
    {AT(shared.name_or_scope),
     REQUIRED,
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {AT(shared.script),
     REQUIRED,
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
    {AT(shared.flags), REQUIRED, {"class_SharedFunctionInfo__flags__int"}},
    {AT(scope.local_count), REQUIRED, {"scopeinfo_idx_ncontextlocals"}},
    {AT(scope.first_local), REQUIRED, {"scopeinfo_idx_first_vars"}},
    {AT(script.source), REQUIRED, {"class_Script__source__Object"}},
    {AT(script.name), REQUIRED, {"class_Script__name__Object"}},
    {AT(bytecode.start), REQUIRED, {"class_BytecodeArray__data__uintptr_t"}},

    {AT(code.header),
     REQUIRED,
     {"class_InstructionStream__instruction_start__uintptr_t",
      "class_Code__instruction_start__uintptr_t"}},
    {AT(code.kind_mask), REQUIRED, {"CodeKindFieldMask"}},
    {AT(code.baseline_kind), REQUIRED, {"CodeKindBaseline"}},
    {AT(optimized.literals), 2, {"DeoptimizationDataLiteralArrayIndex"}},
    {AT(optimized.id), 5, {"DeoptimizationDataOptimizationIdIndex"}},
    {AT(optimized.shared),
     6,
     {"DeoptimizationDataSharedFunctionInfoIndex",
      "DeoptimizationDataWrappedSharedFunctionInfoIndex"}},
    {AT(optimized.inlinings), 7, {"DeoptimizationDataInliningPositionsIndex"}},
};

static bool read_export(const struct runtime_host *host, const char *name, int32_t *out)
{
    const uint64_t address = runtime_find_export(host, name);
    return address && runtime_read(host, address, out, sizeof *out);
}

static bool read_constant(const struct runtime_host *host, const char *name, int32_t *out)
{
    char symbol[128];
    snprintf(symbol, sizeof symbol, "v8dbg_%s", name);
    return read_export(host, symbol, out);
}

static bool constant_is(const struct runtime_host *host, const char *name, int32_t expected)
{
    int32_t value = 0;
    return read_constant(host, name, &value) && value == expected;
}

static bool read_constants(const struct runtime_host *host, struct v8_layout *layout)
{
    /* No offset, index or type is near this, so no sum of a few can overflow. */
    enum { LARGEST = 1 << 15 };
    for (const struct constant *each = CONSTANTS; each < CONSTANTS + COUNT_OF(CONSTANTS); each++) {
        int32_t value = each->fallback;
        for (size_t i = 0; i < MOST_SPELLINGS && each->names[i]; i++)
            if (read_constant(host, each->names[i], &value))
                break;
        if (value < -LARGEST || value > LARGEST)
            return false;
        memcpy((char *)layout + each->place, &value, sizeof value);
    }
    return true;
}

enum v8_support v8_layout_read(const struct runtime_host *host, struct v8_layout *out)
{
    *out = (struct v8_layout){0};
    if (!read_export(host, "_ZN2v88internal7Version6major_E", &out->major) ||
        !read_export(host, "_ZN2v88internal7Version6minor_E", &out->minor) || !out->major)
        return V8_UNREADABLE;
    const struct release *release = RELEASES;
    while (release->major != out->major || release->minor != out->minor)
        if (++release == RELEASES + COUNT_OF(RELEASES))
            return V8_UNKNOWN_VERSION;
    if (!constant_is(host, "TaggedSize", V8_WORD) || !constant_is(host, "SmiShiftSize", 31) ||
        !constant_is(host, "CodeKindFieldShift", 0) || !read_constants(host, out) ||
        out->code.header <= 0)
        return V8_UNKNOWN_BUILD;
    out->bytecode.positions = release->bytecode_positions;
    out->code.data = release->code_data;
    out->code.positions = release->code_positions;
    out->code.flags = release->code_flags;
    out->code.size = release->code_size;
    out->code.stream = release->code_stream;
    out->code.regexp_kind = release->regexp_kind;
    out->position_flag_bits = release->position_flag_bits;
    out->has_known_translations = release->has_known_translations;
    return V8_SUPPORTED;
}
