/* Names generated code, from its process's jitdump and then from its perf map. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbolize/code.h"
#include "symbolize/jit_dump.h"

#include <errno.h>
#include <signal.h>

enum { LARGEST_DUMP = 1 << 30 };

struct dump_reading {
    char *bytes;
    struct jit_dump dump;
    struct jit_question *questions; /* one for each pending address */
};

static struct error *read_dump(const struct code *code, struct dump_reading *out)
{
    size_t size = 0;
    lseek(code->dump, 0, SEEK_SET);
    TRY(file_read_fd(code->dump, LARGEST_DUMP, &out->bytes, &size));
    TRY(jit_dump_parse(&out->dump, out->bytes, size));
    struct jit_dump *const dump = &out->dump;
    dump->has_other_clock |=
        code->process.has_own_clock ||
        (dump->pieces.count && vector_last(&dump->pieces).time_ns > clock_now_ns());
    for (size_t i = 0; i < code->pending.count; i++) {
        const struct time_span seen =
            i < code->seen.count ? code->seen.items[i] : (struct time_span){0};
        out->questions[i] =
            (struct jit_question){code->pending.items[i].address, seen.first_ns, seen.last_ns};
    }
    jit_dump_answer(dump, out->questions, code->pending.count);
    return NULL;
}

static void name_by_piece(struct profile *profile, uint32_t location, const struct jit_dump *dump,
                          const struct jit_question *question)
{
    const struct jit_piece *const piece = question->piece;
    const struct jit_line *const found = jit_dump_line(dump, piece, question->address);
    const struct jit_line *const first =
        piece->line_count ? &dump->lines.items[piece->first_line] : NULL;
    const char *const file = found ? found->file : first ? first->file : "";
    AUTO_FREE char *display = demangle(piece->name);
    const struct profile_function function = {display,
                                              piece->name,
                                              file,
                                              first && text_equal(first->file, file) ? first->line
                                                                                     : 0,
                                              profile->locations.items[location].mapping,
                                              piece->start};
    const struct profile_line line = {profile_intern_function(profile, &function),
                                      found ? found->line : 0};
    profile_set_lines(profile, location, &line, 1);
}

static void widen(struct profile_mapping *mapping, const struct image_symbol *symbol,
                  uint64_t address)
{
    const uint64_t end = MAX(symbol->address + symbol->size, address + 2);
    mapping->start = mapping->limit ? MIN(mapping->start, symbol->address) : symbol->address;
    mapping->limit = MAX(mapping->limit, end);
    mapping->text_start = mapping->start;
    mapping->text_size = mapping->limit - mapping->start;
}

/* Takes the error. */
static char *explain_dump(const struct code *code, const struct jit_dump *dump, struct error *error)
{
    const pid_t pid = code->process.inner_pid ?: code->process.pid;
    char *const text =
        error ? string_format("jit-%d.dump cannot be read: %s", pid, error->message)
        : dump->has_other_clock
            ? string_format("jit-%d.dump does not list that code, or lists several at its address "
                            "with times that are not by profkit's clock",
                            pid)
            : string_format("jit-%d.dump does not list that code, or not yet", pid);
    error_destroy(error);
    return text;
}

static char *read_names(const struct code *code, struct jit_map *map, struct dump_reading *reading)
{
    struct error *const error = jit_map_read(map, code->directory, &code->process);
    char *const problem = code->dump >= 0
                              ? explain_dump(code, &reading->dump, read_dump(code, reading))
                          : error ? string_copy(error->message)
                                  : NULL;
    error_destroy(error);
    return problem;
}

/* Nothing tells what a running compiler still has in its buffer. That can give a wrong name only if
 * it reuses addresses, and only to a sample that is later than the last record. */
static bool may_be_behind(const struct code *code, const struct dump_reading *reading)
{
    const struct jit_dump *const dump = &reading->dump;
    if (!dump->reuses_addresses || (kill(code->process.pid, 0) != 0 && errno == ESRCH))
        return false;
    for (size_t i = 0; i < code->pending.count; i++) {
        const struct jit_question *const question = &reading->questions[i];
        if (question->piece && (!question->last_ns || dump->has_other_clock ||
                                question->last_ns > vector_last(&dump->pieces).time_ns))
            return true;
    }
    return false;
}

void code_name_in_jit(struct naming *naming, struct code *code)
{
    struct profile *const profile = naming->profile;
    struct jit_map map = {0};
    struct dump_reading reading = {
        .questions = memory_zeroed(code->pending.count, sizeof *reading.questions)};
    free(code->problem);
    code->problem = read_names(code, &map, &reading);
    pthread_mutex_lock(&naming->lock);
    for (size_t i = 0; i < code->pending.count; i++) {
        const struct pending_address *const pending = &code->pending.items[i];
        const struct jit_question *const question = &reading.questions[i];
        struct image_symbol symbol = {pending->address, 1};
        if (question->piece) {
            symbol = (struct image_symbol){question->piece->start, question->piece->size};
            name_by_piece(profile, pending->location, &reading.dump, question);
        } else if (!question->has_several && jit_map_find(&map, pending->address, &symbol)) {
            code_name_location(profile, pending->location, symbol.name, symbol.address);
        }
        widen(&profile->mappings.items[code->mapping], &symbol, pending->address);
    }
    if (reading.dump.is_cut_short)
        profile_warn(profile,
                     "A compiler had not written all of its jitdump file. Its newest code has no "
                     "names, or those of earlier code at the same address.");
    else if (may_be_behind(code, &reading))
        profile_warn(
            profile,
            "A compiler that reuses addresses was still running. If it buffers its jitdump "
            "file, its newest code may have the names of earlier code.");
    pthread_mutex_unlock(&naming->lock);
    code_end_time_slice(code);
    vector_deinit(&code->seen);
    jit_map_deinit(&map);
    jit_dump_deinit(&reading.dump);
    free(reading.bytes);
    free(reading.questions);
}
