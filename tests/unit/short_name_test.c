#include "base/text.h"
#include "report/short_name.h"
#include "unit.h"

#define PUSH "std::vector<std::pair<int, long>, std::allocator<int> >::push_back(value const&)"
#define DROP "<alloc::vec::Vec<T, A> as core::ops::drop::Drop>::drop"

TEST(only_as_much_goes_as_must)
{
    static const struct {
        const char *name;
        size_t width;
        const char *expected;
    } cases[] = {
        {PUSH, 80, PUSH},
        {PUSH, 79, "std::vector<std::pair<…>, std::allocator<int> >::push_back(value const&)"},
        {PUSH, 40, "std::vector<…>::push_back(value const&)"},
        {PUSH, 30, "std::vector<…>::push_back(…)"},
        {PUSH, 27, "…::vector<…>::push_back(…)"},
        {PUSH, 20, "…::push_back(…)"},
        {PUSH, 8, "…back(…)"},
        {PUSH, 0, "…"},
        {"void ns::sort<int*>(int*, int*)", 16, "…ns::sort<…>(…)"},
        {"Key::operator<(Key const&) const", 24, "Key::operator<(…) const"},
        {"Key::operator()(Key const&) const", 25, "Key::operator()(…) const"},
        {"operator<< <char, traits>(stream&)", 17, "operator<< <…>(…)"},
        {"Ptr<Node>::operator->() const", 26, "Ptr<…>::operator->() const"},
        {"(anonymous namespace)::run(int, int)", 30, "(anonymous namespace)::run(…)"},
        {"f(int)::{lambda(long, long)#1}::g()", 26, "f(int)::{lambda(…)#1}::g()"},
        {"parse(char const*) [clone .cold]", 25, "parse(…) [clone .cold]"},
        {"shop::parse(char const*) [clone .constprop.0]", 25, "shop::parse(…)"},
        {DROP, 25, "<Vec<…> as Drop>::drop"},
        {"core::ptr::drop_in_place<fn(u8) -> app::Tree>", 30, "core::ptr::drop_in_place<…>"},
        {"github.com/shop/cart.(*Cart).Total", 22, "…/cart.(*Cart).Total"},
        {"größenänderung", 9, "…änderung"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *shown = short_name(cases[i].name, cases[i].width);
        assert_string_equal(shown, cases[i].expected);
    }
}

TEST(any_name_fits_and_keeps_its_end)
{
    static const char *const pieces[] = {"<", ">", "(",  ")",  "[", "]",        "{", "}",
                                         " ", ".", "::", "->", "é", "operator", "a", "name"};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char name[512], *end = name;
        for (uint64_t count = random_below(&seed, 40); count; count--)
            end = stpcpy(end, pieces[random_below(&seed, COUNT_OF(pieces))]);
        stpcpy(end, "end");
        const size_t width = 8 + random_below(&seed, 60);
        AUTO_FREE char *shown = short_name(name, width);
        size_t characters = 0;
        for (const char *at = shown; *at; at += text_utf8_length(at), characters++)
            assert_true(text_utf8_length(at));
        assert_true(characters <= width);
        assert_true(text_ends_with(shown, "end"));
    }
}

TEST(nesting_has_no_limit)
{
    const size_t depth = 200000;
    AUTO_FREE char *name = memory_zeroed(3 * depth + 1, 1);
    for (size_t i = 0; i < depth; i++) {
        name[2 * i] = 'a';
        name[2 * i + 1] = '<';
        name[2 * depth + i] = '>';
    }
    AUTO_FREE char *shown = short_name(name, 8);
    assert_string_equal(shown, "a<a<…>>");
}

RUN_TESTS(cmocka_unit_test(only_as_much_goes_as_must),
          cmocka_unit_test(any_name_fits_and_keeps_its_end), cmocka_unit_test(nesting_has_no_limit))
