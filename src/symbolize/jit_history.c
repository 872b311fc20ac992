/* Replays a jitdump's pieces over the addresses that are asked about. Those are the leaves of a
 * binary tree, so that a piece is entered, and an address is looked up, in logarithmic time however
 * the pieces overlap. */
#include "image/range_index.h"
#include "symbolize/jit_dump.h"

/* One more than the indexes of the first and the latest piece that covered all below a node. */
struct cover {
    uint32_t first, latest;
};

struct history {
    VECTOR(uint64_t) addresses; /* rising */
    struct cover *tree;         /* node n has 2n and 2n + 1 below it */
};

struct moment {
    uint64_t time_ns;
    size_t question;
    bool is_last;
};

static void cover_node(struct cover *node, uint32_t piece)
{
    *node = (struct cover){node->first ?: piece, piece};
}

static size_t leaf_from(const struct history *history, uint64_t address)
{
    return history->addresses.count +
           (address ? vector_address_rank(&history->addresses, address - 1) : 0);
}

static void enter_piece(struct history *history, const struct jit_piece *piece, uint32_t number)
{
    size_t low = leaf_from(history, piece->start);
    for (size_t high = leaf_from(history, piece->start + piece->size); low < high;
         low /= 2, high /= 2) {
        if (low % 2)
            cover_node(&history->tree[low++], number);
        if (high % 2)
            cover_node(&history->tree[--high], number);
    }
}

static struct cover cover_of(const struct history *history, uint64_t address)
{
    struct cover cover = {0};
    for (size_t node = leaf_from(history, address); node; node /= 2) {
        const struct cover above = history->tree[node];
        if (above.latest)
            cover = (struct cover){MIN(cover.first ?: above.first, above.first),
                                   MAX(cover.latest, above.latest)};
    }
    return cover;
}

void jit_dump_answer(const struct jit_dump *dump, struct jit_question *questions, size_t count)
{
    struct history history = {.tree = memory_zeroed(2 * count + 1, sizeof *history.tree)};
    AUTO_VECTOR(struct moment) moments = {0};
    for (size_t i = 0; i < count; i++) {
        const bool is_timed = questions[i].last_ns && !dump->has_other_clock;
        vector_push(&history.addresses, questions[i].address);
        if (is_timed)
            vector_push(&moments, {questions[i].first_ns, i, false});
        vector_push(&moments, {is_timed ? questions[i].last_ns : UINT64_MAX, i, true});
    }
    vector_sort_by_address(&history.addresses);
    vector_sort_by_address(&moments);
    /* For each timed question, one more than `latest` at its first moment. */
    AUTO_FREE uint32_t *at_first = memory_zeroed(count + 1, sizeof *at_first);
    uint32_t entered = 0;
    vector_for_each (moment, &moments) {
        for (;
             entered < dump->pieces.count && dump->pieces.items[entered].time_ns <= moment->time_ns;
             entered++)
            enter_piece(&history, &dump->pieces.items[entered], entered + 1);
        struct jit_question *const question = &questions[moment->question];
        uint32_t *const before = &at_first[moment->question];
        const struct cover cover = cover_of(&history, question->address);
        if (!moment->is_last) {
            *before = cover.latest + 1;
            continue;
        }
        question->has_several = (*before ? *before - 1 : cover.first) != cover.latest;
        const struct jit_piece *const piece =
            cover.latest && !question->has_several ? &dump->pieces.items[cover.latest - 1] : NULL;
        question->piece = piece && piece->name ? piece : NULL;
    }
    vector_deinit(&history.addresses);
    free(history.tree);
}
