#include "symbolize/jit_dump.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "image/range_index.h"

enum {
    MAGIC = 0x4a695444,
    HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    FLAG_CYCLE_CLOCK = 1,
    SMALLEST_BUFFER = 4096,
    /* V8 adds this to the addresses of lines, for the header of the ELF file that perf makes. */
    V8_LINE_SHIFT = 0x40,
};

enum record_kind { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

/* What V8 writes in the header's padding. */
static const uint32_t V8_MARK = 0xdeadbeef;

struct parser {
    struct jit_dump *dump;
    uint64_t line_shift;
    struct map lines_by_start;  /* that await their piece -> the first and their count */
    struct map pieces_by_start; /* -> one more than the index of the latest */
};

static void add_piece(struct parser *parser, struct jit_piece piece)
{
    if (!piece.size || piece.start >= MAP_NO_KEY - piece.size)
        return;
    vector_push(&parser->dump->pieces, piece);
    uint64_t *const latest = &map_insert(&parser->pieces_by_start, piece.start)->value;
    parser->dump->reuses_addresses |= *latest != 0;
    *latest = parser->dump->pieces.count;
}

static void read_load(struct parser *parser, struct cursor record, uint64_t time_ns)
{
    cursor_bytes(&record, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* ids, and a second address */
    struct jit_piece piece = {time_ns, cursor_u64(&record)};
    piece.size = cursor_u64(&record);
    cursor_u64(&record); /* its serial number */
    piece.name = cursor_string(&record);
    if (record.failed || piece.start == MAP_NO_KEY)
        return;
    const struct map_entry *const lines = map_find(&parser->lines_by_start, piece.start);
    piece.first_line = lines ? (uint32_t)(lines->value >> 32) : 0;
    piece.line_count = lines ? (uint32_t)lines->value : 0;
    piece.name = *piece.name ? piece.name : NULL;
    map_remove(&parser->lines_by_start, piece.start);
    add_piece(parser, piece);
}

static void read_move(struct parser *parser, struct cursor record, uint64_t time_ns)
{
    cursor_bytes(&record, 2 * sizeof(uint32_t) + sizeof(uint64_t));
    const uint64_t from = cursor_u64(&record);
    const uint64_t to = cursor_u64(&record);
    const uint64_t size = cursor_u64(&record);
    if (record.failed || from == MAP_NO_KEY)
        return;
    const struct map_entry *const known = map_find(&parser->pieces_by_start, from);
    struct jit_piece piece =
        known ? parser->dump->pieces.items[known->value - 1] : (struct jit_piece){0};
    add_piece(parser, (struct jit_piece){time_ns, from, size});
    piece.time_ns = time_ns;
    piece.start = to;
    piece.size = size;
    add_piece(parser, piece);
}

static bool is_text(const char *name)
{
    for (size_t length; *name; name += length)
        if ((uint8_t)*name < ' ' || !(length = text_utf8_length(name)))
            return false;
    return true;
}

/* Some versions of V8 log stray bytes in place of a file's name. A NUL among them puts the later
 * entries out of step, and the first line would then stand for all of the piece. */
static void read_lines(struct parser *parser, struct cursor record)
{
    struct jit_dump *const dump = parser->dump;
    const uint64_t start = cursor_u64(&record);
    const size_t first = dump->lines.count;
    const char *file = "";
    bool is_sound = true;
    for (uint64_t left = cursor_u64(&record); left && is_sound; left--) {
        const uint64_t address = cursor_u64(&record) - parser->line_shift;
        const uint32_t line = cursor_u32(&record);
        cursor_u32(&record); /* a column or a discriminator */
        const char *const name = cursor_string(&record);
        file = record.failed || text_equal(name, "\xff") ? file : name; /* as before */
        is_sound = !record.failed && is_text(file);
        if (is_sound && address >= start)
            vector_push(&dump->lines, {address - start, file, line});
    }
    while (is_sound && record.left >= sizeof(uint64_t)) /* only padding may follow */
        is_sound = !cursor_u64(&record);
    if (!is_sound)
        dump->lines.count = first;
    const size_t count = dump->lines.count - first;
    if (!count || start == MAP_NO_KEY)
        return;
    address_sort(dump->lines.items + first, count, sizeof *dump->lines.items);
    map_insert(&parser->lines_by_start, start)->value = map_pair((uint32_t)first, (uint32_t)count);
}

static void read_records(struct parser *parser, struct cursor rest, size_t file_size)
{
    while (rest.left) {
        const uint32_t kind = cursor_u32(&rest);
        const uint32_t size = cursor_u32(&rest);
        const uint64_t time_ns = cursor_u64(&rest);
        /* A file that is written through a mapping is padded with NULs. */
        if (!rest.failed && size < RECORD_HEADER_SIZE)
            return;
        const struct cursor record = cursor_slice(&rest, size - RECORD_HEADER_SIZE);
        if (rest.failed) {
            parser->dump->is_cut_short = true;
            return;
        }
        if (kind == RECORD_LOAD)
            read_load(parser, record, time_ns);
        else if (kind == RECORD_MOVE)
            read_move(parser, record, time_ns);
        else if (kind == RECORD_LINES)
            read_lines(parser, record);
    }
    parser->dump->is_cut_short = file_size % SMALLEST_BUFFER == 0;
}

struct error *jit_dump_parse(struct jit_dump *dump, const void *bytes, size_t size)
{
    *dump = (struct jit_dump){0};
    struct cursor at = cursor_over(bytes, size);
    const uint32_t magic = cursor_u32(&at);
    cursor_u32(&at); /* the version; later ones only add kinds of record */
    const uint32_t header_size = cursor_u32(&at);
    cursor_u32(&at); /* the machine */
    struct parser parser = {dump, cursor_u32(&at) == V8_MARK ? V8_LINE_SHIFT : 0};
    cursor_bytes(&at, sizeof(uint32_t) + sizeof(uint64_t)); /* the process and a time */
    dump->has_other_clock = cursor_u64(&at) & FLAG_CYCLE_CLOCK;
    if (!at.failed && (magic != MAGIC || header_size < HEADER_SIZE))
        return error_new("it is not a jitdump file");
    cursor_bytes(&at, header_size - HEADER_SIZE);
    if (at.failed)
        return error_new("its header has not been written");
    read_records(&parser, at, size);
    map_deinit(&parser.lines_by_start);
    map_deinit(&parser.pieces_by_start);
    vector_sort_by_address(&dump->pieces); /* by their first field, the time */
    dump->has_other_clock |= dump->pieces.count && !vector_last(&dump->pieces).time_ns;
    return NULL;
}

void jit_dump_deinit(struct jit_dump *dump)
{
    vector_deinit(&dump->pieces);
    vector_deinit(&dump->lines);
}

const struct jit_line *jit_dump_line(const struct jit_dump *dump, const struct jit_piece *piece,
                                     uint64_t address)
{
    if (!piece->line_count)
        return NULL;
    const struct jit_line *const lines = dump->lines.items + piece->first_line;
    const size_t rank =
        address_rank(lines, piece->line_count, sizeof *lines, address - piece->start);
    return rank ? &lines[rank - 1] : NULL;
}
