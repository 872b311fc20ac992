/* A jitdump file. Its answers are checked against a plain search of the pieces. */
#include "fuzz.h"
#include "symbolize/jit_dump.h"

enum { MOST_ASKED = 32 };

static void check(const struct jit_dump *dump, const struct jit_question *question)
{
    const bool is_timed = question->last_ns && !dump->has_other_clock;
    const struct jit_piece *latest = NULL;
    bool has_several = false;
    vector_for_each (piece, &dump->pieces) {
        if (question->address - piece->start >= piece->size ||
            (is_timed && piece->time_ns > question->last_ns))
            continue;
        has_several |= is_timed ? piece->time_ns > question->first_ns : latest != NULL;
        latest = piece;
    }
    REQUIRE(question->has_several == has_several);
    REQUIRE(question->piece == (latest && latest->name && !has_several ? latest : NULL));
    const struct jit_line *const line =
        question->piece ? jit_dump_line(dump, latest, question->address) : NULL;
    REQUIRE(!line || (line->offset <= question->address - latest->start && line->file));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jit_dump dump;
    error_destroy(jit_dump_parse(&dump, data, size));
    AUTO_VECTOR(struct jit_question) questions = {0};
    for (size_t i = 0; i < MIN(dump.pieces.count, MOST_ASKED); i++) {
        const struct jit_piece *const piece = &dump.pieces.items[i];
        const uint64_t later_ns = dump.pieces.items[(i + dump.pieces.count) / 2].time_ns;
        vector_push(&questions, {piece->start});
        vector_push(&questions, {piece->start + piece->size / 2, piece->time_ns, later_ns});
        vector_push(&questions, {piece->start + piece->size, piece->time_ns / 2, piece->time_ns});
    }
    jit_dump_answer(&dump, questions.items, questions.count);
    vector_for_each (question, &questions)
        check(&dump, question);
    jit_dump_deinit(&dump);
    return 0;
}
