#include "runtimes/python/code_objects.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtimes/python/line_table.h"
#include "runtimes/python/objects.h"
#include "runtimes/python/qualified_names.h"

enum {
    UNIT_SIZE = 2, /* of an instruction */
    COMPARED_TABLE_BYTES = 256,
    LARGEST_TABLE = 4 << 20,
    MOST_TABLE_BYTES = 32 << 20,
    MOST_NOTES = 1 << 16,
    REMEMBERED_LINES = 8,
};

/* What a code object says now. */
struct code_reading {
    char name[PYTHON_TEXT_SIZE], file[PYTHON_TEXT_SIZE];
    uint64_t table, table_size;
    uint64_t unit_count;
    uint32_t first_line;
    uint64_t fingerprint;
};

struct code_note {
    uint32_t wanted_look, checked_look;
    uint64_t fingerprint;
    struct python_place place; /* with its first line */
    uint64_t unit_count;
    uint8_t *table;
    size_t table_size;
    struct python_trail trail;
    struct {
        uint32_t index_after, line;
    } lines[REMEMBERED_LINES];
};

void python_codes_deinit(struct python_codes *codes)
{
    map_for_each (entry, &codes->notes) {
        struct code_note *const note = entry->pointer;
        vector_deinit(&note->trail);
        free(note->table);
        free(note);
    }
    map_deinit(&codes->notes);
    codes->table_bytes = 0;
}

static struct code_note *note_of(struct python_codes *codes, uint64_t code)
{
    struct map_entry *const entry = map_insert(&codes->notes, code);
    return entry->pointer = entry->pointer ?: memory_zeroed(1, sizeof(struct code_note));
}

void python_codes_fetch(struct python_codes *codes, struct python_view *view,
                        const struct python_chain *chain)
{
    if (codes->notes.count > MOST_NOTES || codes->table_bytes > MOST_TABLE_BYTES)
        python_codes_deinit(codes);
    vector_for_each (frame, chain) {
        struct code_note *const note = frame->address ? note_of(codes, frame->code) : NULL;
        if (!note || note->wanted_look == view->look)
            continue;
        note->wanted_look = view->look;
        python_want_trail(view, &note->trail);
        if (!note->trail.count)
            python_want(view, frame->code, view->layout.at[PY_CODE_LINES] + sizeof(uint64_t));
    }
    python_fetch(view);
}

static bool read_code(struct python_view *view, uint64_t code, struct code_reading *out)
{
    if (!python_is(view, code, PYTHON_CODE))
        return false;
    const uint64_t lines = python_field(view, code, PY_CODE_LINES);
    out->first_line = (uint32_t)python_int(view, code, PY_CODE_FIRST_LINE);
    out->unit_count =
        view->layout.minor == 10 ? INT32_MAX : python_field(view, code, PY_OBJECT_LENGTH);
    if (!python_text(view, python_field(view, code, PY_CODE_NAME), out->name) ||
        !python_text(view, python_field(view, code, PY_CODE_FILE), out->file) ||
        !python_is(view, lines, PYTHON_BYTES) || out->unit_count > INT32_MAX)
        return false;
    out->table = lines + view->layout.at[PY_BYTES_DATA];
    out->table_size = python_field(view, lines, PY_OBJECT_LENGTH);
    uint8_t table_start[COMPARED_TABLE_BYTES];
    const size_t compared = MIN(out->table_size, sizeof table_start);
    python_read(view, out->table, table_start, compared);
    const uint64_t parts[] = {hash_bytes(out->name, strlen(out->name)),
                              hash_bytes(out->file, strlen(out->file)),
                              hash_bytes(table_start, compared),
                              out->table_size,
                              out->unit_count,
                              out->first_line};
    out->fingerprint = hash_bytes(parts, sizeof parts) | 1;
    return !view->has_failed;
}

/* Beyond the limits, the end of a table is left off, and those instructions have no lines. */
static bool copy_table(struct python_codes *codes, struct python_view *view,
                       const struct code_reading *reading, struct code_note *note)
{
    codes->table_bytes -= note->table_size;
    note->table_size =
        codes->table_bytes > 2 * MOST_TABLE_BYTES ? 0 : MIN(reading->table_size, LARGEST_TABLE);
    codes->table_bytes += note->table_size;
    note->table = memory_resize(note->table, note->table_size + 1, 1);
    memset(note->lines, 0, sizeof note->lines);
    if (note->table_size <= COMPARED_TABLE_BYTES)
        return python_read(view, reading->table, note->table, note->table_size);
    return runtime_read(view->host, reading->table, note->table, note->table_size);
}

static bool check(struct python_codes *codes, struct python_view *view,
                  const struct python_chain *chain, size_t index, struct code_note *note)
{
    struct code_reading reading;
    view->has_failed = false;
    python_leave_trail(view, &note->trail);
    const bool is_code = read_code(view, chain->items[index].code, &reading);
    python_leave_trail(view, NULL);
    if (!is_code || reading.fingerprint == note->fingerprint)
        return is_code;
    note->fingerprint = 0;
    if (!copy_table(codes, view, &reading, note))
        return false;
    if (view->layout.minor == 10)
        python_qualify(view, chain, index, reading.name);
    const uint32_t first_line = reading.first_line <= INT32_MAX ? reading.first_line : 0;
    note->fingerprint = reading.fingerprint;
    note->unit_count = reading.unit_count;
    note->place = (struct python_place){
        runtime_intern_function(view->host, reading.name, reading.file, first_line), first_line,
        /* It stands below an `__init__`, to check what that returns. */
        .is_hidden = text_equal(reading.name, "__init__") && text_equal(reading.file, "__init__"),
        .starts_thread = text_equal(reading.name, "Thread._bootstrap") &&
                         text_ends_with(reading.file, "threading.py")};
    return true;
}

/* One more than the index of the frame's instruction, so 0 before the first. */
static uint64_t units_after(uint64_t instruction, uint64_t bytecode)
{
    const uint64_t distance = instruction + UNIT_SIZE - bytecode;
    return distance % UNIT_SIZE ? UINT64_MAX : distance / UNIT_SIZE;
}

static uint64_t find_instruction(struct python_view *view, const struct python_frame *frame,
                                 struct code_note *note)
{
    if (view->layout.minor == 10)
        return frame->instruction + 1;
    const uint64_t in_original =
        units_after(frame->instruction, frame->code + view->layout.at[PY_CODE_INSTRUCTIONS]);
    if (in_original <= note->unit_count + 1 || !view->layout.at[PY_CODE_COPIES])
        return in_original;
    /* The copies' addresses follow their count. */
    view->trail = &note->trail;
    const uint64_t copies = python_field(view, frame->code, PY_CODE_COPIES);
    const uint64_t copy = frame->copy < python_word(view, copies)
                              ? python_word(view, copies + (frame->copy + 1ULL) * sizeof copies)
                              : 0;
    python_leave_trail(view, NULL);
    return copy ? units_after(frame->instruction, copy) : UINT64_MAX;
}

bool python_codes_place(struct python_codes *codes, struct python_view *view,
                        const struct python_chain *chain, size_t index, struct python_place *out)
{
    const struct python_frame *const frame = &chain->items[index];
    struct code_note *const note = note_of(codes, frame->code);
    if (note->checked_look != view->look && !check(codes, view, chain, index, note))
        return false;
    note->checked_look = view->look;
    const uint64_t after = find_instruction(view, frame, note);
    if (after > note->unit_count + 1)
        return false;
    *out = note->place;
    if (!after)
        return true;
    __auto_type const known = &note->lines[after % REMEMBERED_LINES];
    if (known->index_after != after) {
        known->index_after = (uint32_t)after;
        known->line = python_line_of(view->layout.minor, cursor_over(note->table, note->table_size),
                                     note->place.line, after - 1);
    }
    out->line = known->line;
    return true;
}
