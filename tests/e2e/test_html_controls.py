"""The page's search, keys and address, and the parsers behind them."""
import random
import re

import pytest
from selenium.webdriver import Keys

from examples import MAIN_THREAD, demo, flat, sample_profile
from harness import long_test, wait_until
from page_examples import LONG_NAMES, memory_profile, shared_line
from sampling import Sampled
from synthetic import Frame, Image, Profile

SQLITE = Image("/usr/lib/libsqlite3.so.0.8.6", 0x7f0000000000, 0x100000, "ef56")


def test_the_search_takes_names_as_they_are_shown(page):
    profile = sample_profile()
    rehash = next(iter(LONG_NAMES))
    for frame, count in [("[kernel]", 62), ("Matrix::operator*(Matrix const&)", 7),
                         ("Matrix::operator+(Matrix const&)", 692), ("Flags::operator|(int)", 9),
                         (Frame("libsqlite3.so.0.8.6+0xfc9b0", 0xfc9b0, image=SQLITE), 30),
                         (rehash, 160), ("label[abi:cxx11](int, long)", 40)]:
        profile.add(["main", frame], count, **MAIN_THREAD)
    page.show(profile)
    shares = {
        "[kernel]": 6.2, "operator*": 0.7, "libsqlite3+0xfc9b0": 3, "libsqlite3": 3,
        "operator|": 0.9, "[vdso]": 0, "operator[]": 0, " MATRIX ": 69.9, ".*rehash": 16,
        "^flags|kernel": 7.1, r"operator[*+]\(": 69.9, "std::_Hashtable<…>::_M_rehash(…)": 16,
        "…_Hashtable::_M_rehash": 16, "(?=a)": 0, "(|": 0, "a{9999}$": 0, "label(…)": 4,
        "[ck]ernel": 6.2, "(" * 9000 + "a|b" + ")" * 9000: 0}
    assert {text: float(re.search(r"([\d.]+)%", page.found(text, ".matched")[0])[1])
            for text in shares} == shares
    assert page.found(r"(a)\1", ".remark") == ["as text: not a pattern that the page can run"]


def test_a_pattern_that_would_stall_the_page_is_given_up(page):
    chance = random.Random(1)
    page.show(flat({"".join(chance.choices("<>", k=1000)): 1 for _ in range(100)}))
    assert page.found("<.{4}x", ".remark") == ["as a pattern"]
    assert page.found("<.{200}x", ".remark") == ["as text: not a pattern that the page can run"]


def test_patterns_agree_with_python_and_never_backtrack(page):
    chance = random.Random(1)

    def pattern(depth):
        if chance.random() < 0.15:
            return chance.choice(["^", "$", r"\b"])
        atom = chance.choice(["a", "B", ":", ".", "[ab]", "[^a]", r"\w", r"\(", r"\x61"])
        if depth and chance.random() < 0.4:
            atom = chance.choice(["(", "(?:"]) + "|".join(
                sequence(depth - 1) for _ in range(chance.randint(1, 2))) + ")"
        return atom + chance.choice(["", "", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{2,}"])

    def sequence(depth):
        return "".join(pattern(depth) for _ in range(chance.randint(1, 3)))

    patterns = [sequence(2) for _ in range(300)]
    texts = ["".join(chance.choices("aab:(é", k=chance.randint(0, 6))) for _ in range(40)]
    page.show(demo())
    matches = """const [patterns, texts] = arguments;
        return patterns.map(source => new Pattern(source))
            .map(pattern => texts.map(text => Number(pattern.test(text))).join(''))"""
    assert page.run_inside(matches, patterns, texts) == [
        "".join(str(int(bool(re.search(one, text, re.I | re.A)))) for text in texts)
        for one in patterns]
    # A matcher that backtracks would not end.
    assert page.run_inside(matches, ["(a+)+b", ".*.*.*.*.*b", "(a|aa)*$"], ["a" * 50000]) == \
        ["0", "0", "1"]

    alphabet = ["<", ">", "(", ")", "::", " ", "operator", "a", "Bc", "…", "->", "😀"]
    names = ["".join(chance.choices(alphabet, k=chance.randint(0, 30))) + "::tail"
             for _ in range(500)] + ["<" * 20000 + ">" * 20000 + "::tail", "f(" * 20000 + "::tail"]
    fitted = page.run_inside("return arguments[0].map(name => fitName(name, 20))", names)
    for name, short in zip(names, fitted):
        assert len(short) <= 20 and short.endswith("tail")
        assert short == name or len(name.encode("utf-16-le")) > 2 * 20


def test_names_lose_their_lists_then_their_scopes(page):
    page.show(demo())
    name = "void ns::List<std::pair<int, long> >::add<int>(int const&, char) const"
    cases = [(name, 69, "void ns::List<std::pair<…> >::add<int>(int const&, char) const"),
             (name, 40, "void ns::List<…>::add<…>(…) const"), (name, 30, "ns::List<…>::add<…>(…)"),
             (name, 15, "ns::List::add"), (name, 10, "…List::add"), (name, 5, "…add"),
             ("bool operator< <Key>(Key const&, Key const&)", 20, "operator< <…>(…)"),
             ("shop::load(int) [clone .constprop.0]", 12, "shop::load"),
             ("operator new(unsigned long)", 15, "operator new(…)"),
             ("<listcomp of a long kind>", 15, "<listco…g kind>"),
             ("Key operator+<Key>(Key const&)", 20, "Key operator+<…>(…)"),
             ("main.(*Server).Handle", 15, "main.(*….Handle"),
             ("libsqlite3+0xfc9b0", 15, "libsqli…0xfc9b0")]
    assert page.run_inside("return arguments[0].map(([name, room]) => fitName(name, room))",
                           cases) == [short for _, _, short in cases]


def test_every_view_is_searched_by_all_that_it_shows(page):
    page.show(memory_profile(), "--metric", "samples")
    for text, objects in [("poke", ["array"]), ("b.c:3", ["flag"]), ("[*].key", ["array"]),
                          ("t (1)", ["array"]), ("^fl|^arr", ["array", "flag"]),
                          ("0x11f80000", ["array"]), ("absent", [])]:
        assert page.found(text, ".object h3") == objects

    page.show(shared_line(), "--metric", "samples")
    page.click("Show")
    for text in "pair.right", "_M_rehash", "hashtable.h:1235", "0x4000", "^pa.r$", "absent":
        assert page.found(text, ".object h3") == ([] if text == "absent" else ["pair"])

    calls = Profile("perfcnt", types=[("calls", "count")])
    for name, count, caller, library in [("malloc", 5, "app", "libc.so.6"),
                                         ("free", 3, "app", "libc.so.6"),
                                         ("sin", 2, "libplot.so", "libm.so.6")]:
        calls.add([name], count, **{"from": caller, "to": library})
    page.show(calls)
    page.click("Libraries")
    for text, cells in ("free", ["3"]), ("libc", ["8"]), ("absent", []), ("plot", ["2"]):
        assert page.found(text, ".cell") == cells
    page.tap(".cell")
    assert [row["Function"] for row in page.table()] == ["sin"]


def test_matches_too_small_to_draw_are_marked_and_reached(page):
    profile = flat({"bulk": 100000})
    profile.add(["main", "rare", "needle"], 1, **MAIN_THREAD)
    profile.add(["main", "other", "needle"], 2, **MAIN_THREAD)
    page.show(profile)
    page.press("/", "needle")
    assert page.pixel(0.996, 2)[3] == 255 > page.pixel(0.5, 2)[3]
    for place, value in ("1 of 2", "2.00 ms"), ("2 of 2", "1.00 ms"), ("1 of 2", "2.00 ms"):
        page.press(Keys.ENTER)
        assert page.text(".places") == f"{place} places"
        assert page.text(".status").startswith(f"needle in demo {value}")


def test_focus_stays_and_escape_undoes_one_thing_at_a_time(page):
    page.show(demo())
    page.press("/", "scan")
    page.find("canvas").send_keys(Keys.DOWN, Keys.ENTER)
    assert page.has_focus("canvas") and page.text(".status b") == "main"
    page.find(".flame .plain").send_keys(Keys.ENTER)
    assert page.has_focus("canvas") and page.text(".status b") == "all"
    page.press(Keys.DOWN, Keys.ENTER, Keys.ESCAPE)
    assert page.text(".status b") == "all" and page.texts(".matched")
    page.press(Keys.DOWN, Keys.ENTER, "/", Keys.ESCAPE)
    assert page.text(".status b") == "main" and not page.texts(".matched")

    menu = page.find('select[aria-label="Thread"]')
    page.run("arguments[0].focus()", menu)
    page.press("w", "d", "2")
    assert menu.get_attribute("value") == "-1" and page.text("[aria-selected=true]") == "Functions"


def test_a_filter_moves_the_details_off_an_empty_function_and_leaves_the_zoom(page):
    page.show(demo())
    page.point(0.1, 3).click().perform()
    assert page.text(".status b") == page.text("aside h2") == "scan"
    page.click("Waiting")
    assert page.text("aside h2") == "libx.so.1+0x5940"
    assert page.text(".status").startswith("scan in demo 0 (0.0%)")
    assert page.text(".flame .note") == "No chosen sample is in the zoomed function."
    page.click("All")
    assert page.text(".status").startswith("scan in demo 600 ms")


def assert_kept(page, shown):
    """By Reload, and by a link."""
    before = shown()
    page.driver.refresh()
    assert shown() == before
    address = page.driver.current_url.removeprefix(page.url)
    page.open("page.html", address)
    assert shown() == before


@pytest.mark.every_screen
def test_reload_back_and_a_link_keep_the_view(page):
    def shown():
        return page.texts(".total, [aria-selected=true], [aria-pressed=true], .status, .matched, "
                          "aside h2, [aria-sort$=ending]")

    page.show(demo())
    steps = [shown()]
    for act in [lambda: page.choose("Thread", "demo (4242)"), lambda: page.click("Inverted"),
                lambda: page.point(0.9, 1).click().perform(), lambda: page.press("/", "p")]:
        act()
        steps.append(shown())
    page.press("ars")
    wait_until(lambda: "search=pars" in page.driver.current_url, "the address to follow")
    for step in reversed(steps[:-1]):
        page.driver.back()
        wait_until(lambda: shown() == step, "the earlier view")
    for step in steps[1:]:
        page.driver.forward()
        wait_until(lambda: shown() == step, "the later view")
    assert_kept(page, shown)
    assert shown() == steps[-1] and page.find("input").get_attribute("value") == "pars"


def test_tables_and_filters_are_kept_and_a_wrong_address_is_harmless(page):
    page.show(demo())
    usual = page.texts("header, nav, main")
    for label in "Functions", "Running", "samples", "Function":
        page.click(label)
    assert_kept(page, lambda: page.texts("header, nav, main"))
    page.open("page.html", "#view=x&thread=%&zoom=a.b&function=-1&metric=9&state=__proto__&x")
    assert page.texts("header, nav, main") == usual


@long_test
def test_an_error_in_the_page_does_not_go_unseen(page):
    page.show(demo())
    page.run_inside("return setTimeout(() => noSuchFunction())")
    wait_until(lambda: "noSuchFunction" in str(page.driver.complaints(page.url)), "the error")
    page.show(demo())


@long_test
def test_the_timeline_and_a_followed_wait_are_kept(page):
    program = page.kit.build("sample/blockers.c")
    Sampled(page.kit, "--html", "page.html", "--", program, "chain", 0.5)
    page.open("page.html", "#view=Timeline&window=x-y&range=9-1&track=0")
    page.find("canvas").send_keys("+", Keys.ENTER)
    assert_kept(page, lambda: page.texts(".total, .status"))
    page.click("Waits")
    page.tap('.wait[title="mutex outer"]')
    page.click("Follow")
    wait_until(lambda: "outer%0A" in page.driver.current_url, "the address to follow")
    assert_kept(page, lambda: page.texts(".parties"))
