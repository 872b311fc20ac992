/* The layouts read from code, against the compiler's own unwind table for the whole C library. */
#include "arch/arch.h"
#include "collect/image_rules.h"
#include "image/symbols.h"
#include "unit.h"

#include <dlfcn.h>
#include <stdio.h>

struct score {
    size_t places, from_entry, from_return, wrong_from_entry, wrong_from_return;
};

static bool disagrees(const struct frame_layout *derived, const struct frame_layout *table)
{
    int64_t ours = 0, theirs = 0;
    return derived->cfa_register == table->cfa_register &&
           (derived->cfa_offset != table->cfa_offset ||
            frame_return_slot(derived, &ours) != frame_return_slot(table, &theirs) ||
            ours != theirs);
}

static void score_return_address(struct rule_table *table, const struct image_symbol *function,
                                 struct code_position code, struct score *score)
{
    const struct rule rule =
        *rule_table_find(table, function->address + code.at, RULE_QUESTION_RETURN);
    struct frame_layout derived;
    if (rule.kind != RULE_LAYOUT)
        return;
    score->places++;
    if (frame_layout_from_entry(code, true, &derived)) {
        score->from_entry++;
        score->wrong_from_entry += disagrees(&derived, &rule.layout);
    }
    if (frame_layout_from_return(code, true, &derived)) {
        score->from_return++;
        score->wrong_from_return += disagrees(&derived, &rule.layout);
    }
}

TEST(derived_layouts_match_the_unwind_table)
{
    Dl_info library;
    struct image *image = NULL;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    assert_no_error(image_open(library.dli_fname, &image));
    struct image_rules *const rules = image_rules_create(image);
    struct rule_table *const table = rules->table;
    const struct image_symbols functions = image_unwind_ranges(image);
    struct score score = {0};
    vector_for_each (function, &functions) {
        size_t size = 0;
        struct code_position code = {image_bytes_at(image, function->address, &size),
                                     function->size};
        const struct rule at_entry =
            *rule_table_find(table, function->address, RULE_QUESTION_SAMPLED);
        /* A cold part is entered with a frame already made; large functions only take long. */
        if (at_entry.kind != RULE_LAYOUT || at_entry.layout.cfa_offset != ENTRY_CFA_OFFSET ||
            code.size > 600)
            continue;
        for (struct instruction next;
             instruction_decode(code.bytes + code.at, code.size - code.at, 0, &next);) {
            code.at += next.length;
            if (flow_is_call(next.flow))
                score_return_address(table, function, code, &score);
        }
    }
    print_message("%zu places; from the entry %zu, %zu wrong; from a return %zu, %zu wrong\n",
                  score.places, score.from_entry, score.wrong_from_entry, score.from_return,
                  score.wrong_from_return);
    assert_true(score.places > 2000);
    assert_true(score.from_entry > score.places * 9 / 10 &&
                score.from_return > score.places * 6 / 10);
    assert_int_equal(score.wrong_from_entry, 0);
    assert_true(score.wrong_from_return <= score.places / 500);
    image_rules_destroy(rules);
    image_release(image);
}

RUN_TESTS(cmocka_unit_test(derived_layouts_match_the_unwind_table))
