#include "symbolize/jit_dump.h"
#include "unit.h"

enum { SPACE = 64, START = 0x1000, RECORDS = 40, V8_SHIFT = 0x40 };

struct file {
    uint64_t words[RECORDS * 16];
    size_t count;
};

static void put(struct file *file, const uint64_t *words, size_t count)
{
    memcpy(file->words + file->count, words, count * sizeof *words);
    file->count += count;
}

static struct file begin(uint64_t mark)
{
    return (struct file){{UINT64_C(0x14a695444), 40, mark}, 5};
}

static void put_record(struct file *file, uint64_t kind, uint64_t time, const uint64_t *words,
                       size_t count)
{
    put(file, (uint64_t[]){kind | (count + 2) * sizeof *words << 32, time}, 2);
    put(file, words, count);
}

/* The name is one letter. */
static void put_load(struct file *file, uint64_t time, uint64_t start, uint64_t size, char name)
{
    put_record(file, 0, time, (uint64_t[]){0, start, start, size, 0, (uint64_t)name}, 6);
}

TEST(each_address_has_the_name_that_a_replay_in_memory_gives_it)
{
    for (uint64_t seed = 0; seed < 200000; seed += 1000) {
        uint64_t random = seed;
        struct file file = begin(0);
        char memory[RECORDS + 1][2 * SPACE] = {{0}};
        for (uint64_t time = 1; time <= RECORDS; time++) {
            const uint64_t at = random_below(&random, SPACE), size = random_below(&random, SPACE);
            memcpy(memory[time], memory[time - 1], sizeof memory[0]);
            memset(memory[time] + at, (int)('0' + time), size);
            put_load(&file, time, START + at, size, (char)('0' + time));
        }
        struct jit_question questions[SPACE];
        for (size_t i = 0; i < SPACE; i++) {
            const uint64_t first = 1 + random_below(&random, RECORDS);
            const uint64_t last = first + random_below(&random, 3);
            questions[i] = (struct jit_question){START + random_below(&random, 2 * SPACE), first,
                                                 MIN(last, RECORDS)};
        }
        struct jit_dump dump;
        assert_no_error(jit_dump_parse(&dump, file.words, file.count * sizeof *file.words));
        jit_dump_answer(&dump, questions, SPACE);
        for (const struct jit_question *asked = questions; asked < questions + SPACE; asked++) {
            const char first = memory[asked->first_ns][asked->address - START];
            const char last = memory[asked->last_ns][asked->address - START];
            assert_int_equal(asked->has_several, first != last);
            assert_int_equal(asked->piece ? *asked->piece->name : 0, first == last ? last : 0);
        }
        jit_dump_deinit(&dump);
    }
}

TEST(moved_code_takes_its_name_and_lines_along_and_v8s_lines_are_shifted_back)
{
    for (uint64_t shift = 0; shift <= V8_SHIFT; shift += V8_SHIFT) {
        struct file file = begin(shift ? 0xdeadbeef : 0);
        const uint64_t file_name = 0x0065666463626161; /* seven letters */
        put_record(&file, 2, 1,
                   (uint64_t[]){START, 2, START + shift + 8, 20, file_name, START + shift + 2, 10,
                                file_name},
                   8);
        put_load(&file, 1, START, 16, 'f');
        put_record(&file, 1, 5, (uint64_t[]){0, 0, START, 2 * START, 16, 0}, 6);
        struct jit_dump dump;
        assert_no_error(jit_dump_parse(&dump, file.words, file.count * sizeof *file.words));
        struct jit_question questions[] = {{START, 4, 4}, {START, 5, 5}, {2 * START, 5, 9}};
        jit_dump_answer(&dump, questions, COUNT_OF(questions));
        assert_string_equal(questions[0].piece->name, "f");
        assert_null(questions[1].piece);
        assert_null(jit_dump_line(&dump, questions[2].piece, 2 * START + 1));
        assert_int_equal(jit_dump_line(&dump, questions[2].piece, 2 * START + 7)->line, 10);
        assert_int_equal(jit_dump_line(&dump, questions[2].piece, 2 * START + 8)->line, 20);
        jit_dump_deinit(&dump);
    }
}

TEST(lines_with_stray_bytes_for_a_file_are_dropped)
{
    static const uint64_t names[] = {0x0065666463626119, 0x0065666463006161};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct file file = begin(0);
        put_record(&file, 2, 1, (uint64_t[]){START, 2, START, 2, names[i], START + 8, 5, names[i]},
                   8);
        put_load(&file, 1, START, 16, 'f');
        struct jit_dump dump;
        assert_no_error(jit_dump_parse(&dump, file.words, file.count * sizeof *file.words));
        assert_null(jit_dump_line(&dump, dump.pieces.items, START + 8));
        jit_dump_deinit(&dump);
    }
}

TEST(a_file_that_is_cut_anywhere_keeps_its_whole_records)
{
    enum { HEADER_SIZE = 40, LOAD_SIZE = 64 };
    struct file file = begin(0);
    put_load(&file, 1, START, 16, 'f');
    put_load(&file, 2, START, 16, 'g');
    for (size_t size = 0; size <= file.count * sizeof *file.words; size++) {
        struct jit_dump dump;
        struct error *const error = jit_dump_parse(&dump, file.words, size);
        assert_int_equal(error != NULL, size < HEADER_SIZE);
        if (!error) {
            assert_int_equal(dump.pieces.count, (size - HEADER_SIZE) / LOAD_SIZE);
            assert_int_equal(dump.is_cut_short, (size - HEADER_SIZE) % LOAD_SIZE != 0);
        }
        error_destroy(error);
        jit_dump_deinit(&dump);
    }
}

TEST(a_file_that_ends_with_a_full_buffer_counts_as_cut_even_between_two_records)
{
    enum { BUFFER_WORDS = 4096 / sizeof(uint64_t), UNKNOWN_KIND = 9 };
    static const uint64_t filling[BUFFER_WORDS];
    struct file file = begin(0);
    put_load(&file, 1, START, 16, 'f');
    put_record(&file, UNKNOWN_KIND, 2, filling, BUFFER_WORDS - file.count - 2);
    struct jit_dump dump;
    assert_no_error(jit_dump_parse(&dump, file.words, file.count * sizeof *file.words));
    assert_true(dump.is_cut_short && dump.pieces.count == 1);
    jit_dump_deinit(&dump);
}

RUN_TESTS(
    cmocka_unit_test(lines_with_stray_bytes_for_a_file_are_dropped),
    cmocka_unit_test(a_file_that_ends_with_a_full_buffer_counts_as_cut_even_between_two_records),
    cmocka_unit_test(each_address_has_the_name_that_a_replay_in_memory_gives_it),
    cmocka_unit_test(moved_code_takes_its_name_and_lines_along_and_v8s_lines_are_shifted_back),
    cmocka_unit_test(a_file_that_is_cut_anywhere_keeps_its_whole_records))
