"""What the page's views draw, for profiles whose every number is known."""
import os
import re
import subprocess
import time

import pytest
from selenium.webdriver import Keys

from examples import MAIN_THREAD, demo, sample_profile
from harness import long_test
from page_examples import LONG_NAMES, dprof_profile, memory_profile, shared_line
from synthetic import Frame, Image, Profile

SECOND = 10**9


def extent(page, selector):
    """Where the elements start and end, as shares of the first heat map's width."""
    track, boxes = page.boxes(".track")[0], page.boxes(selector)
    return pytest.approx([(edge - track["left"]) / track["width"]
                          for edge in (boxes[0]["left"], boxes[-1]["right"])], abs=0.005)


def assert_apart(boxes):
    for i, a in enumerate(boxes):
        for b in boxes[i + 1:]:
            assert a["right"] <= b["left"] + 0.5 or a["bottom"] <= b["top"] + 0.5


@pytest.mark.every_screen
def test_memory_is_to_scale_in_colour_and_its_counts_follow_the_zoom(kit, page):
    page.show(memory_profile(), "--metric", "samples")
    first = '[data-object="array"]'
    assert extent(page, f"{first} .track:nth-of-type(1) button") == [0, 1 / 8]
    assert extent(page, f"{first} .hole") == [1 / 8, 63 / 64]
    assert page.text(".hole").startswith("27.5 MiB")
    cells = page.run("""return [...document.querySelectorAll('.track button')].map(cell =>
        [cell.offsetWidth, getComputedStyle(cell).boxShadow])""")
    assert all(width >= 8 and shadow == "none" for width, shadow in cells)

    text = kit.run("report", "in").stdout
    shares = re.findall(r"^# +\d+ +([\d.]+%) +\d+ +\d+  (\w+)$", text, re.M)
    assert list(zip(page.texts(".object .controls b"), page.texts(".object h3"))) == shares == [
        ("72.0%", "array"), ("3.0%", "flag")]
    assert page.texts(f"{first} .chip") == ["array[*].key 72.0%", "sweep a.c:7 64.0%",
                                            "poke a.c:9 8.0%"]

    page.tap(f"{first} .track:nth-of-type(2) button")
    size = "1.00 MiB" if page.is_phone else "512 KiB"
    assert page.text(".object .controls") == \
        f"array 8.0% 0 reads, 80 writes in these {size} Reset zoom"
    assert page.texts(f"{first} .chip") == ["array[*].key 8.0%", "poke a.c:9 8.0%"]


def test_an_object_is_drawn_from_its_start_and_far_addresses_stay_exact(page):
    start = 0xffff_ffff_8000_0000
    profile = dprof_profile(64)
    profile.add(["f"], 5, 5, 0, 0, address=start + 63 * 64, object="far", object_start=start)
    page.show(profile, "--metric", "samples")
    assert extent(page, ".hole") == [0, 63 / 64]
    assert page.texts(".axis span") == ["0xffffffff80000000", "0xffffffff80001000 (+0x1000)"]


def test_the_keyboard_keeps_its_place_in_memory(page):
    page.show(memory_profile(), "--metric", "samples")
    whole = page.text(".object .controls")
    page.press("/", "array")
    page.find(".track button").send_keys(Keys.ENTER)
    assert page.text(".object .controls") != whole and page.has_focus(".track button")
    page.press(Keys.ESCAPE)
    assert page.texts(".object .controls") == [whole] and page.has_focus(".track button")
    page.press(Keys.ENTER)
    page.driver.refresh()
    page.find(".object .plain").send_keys(Keys.ENTER)
    assert page.texts(".object .controls") == [whole] and page.has_focus(".track button")
    page.press(Keys.ESCAPE)
    assert page.texts(".object h3") == ["array", "flag"]


def test_long_names_leave_the_line_numbers_of_false_sharing_clear(page):
    page.show(shared_line(), "--metric", "samples")
    page.click("Show")
    assert page.texts(".panel .site .dim") == ["hashtable.h:1234", "hashtable.h:1235"]
    assert_apart(page.boxes(".panel .site .fits, .panel .site .dim"))
    cell = page.boxes(".panel td")[0]
    assert all(box["right"] <= cell["right"] for box in page.boxes(".panel .site > *"))
    assert page.cut_names() == [] and page.boxes("button.byte")[0]["width"] >= 4
    assert page.is_in_sight("button.byte")


def test_false_sharing_shows_the_users_line_in_text_and_page(kit, page):
    header = "/usr/include/c++/12/bits/atomic_base.h"
    inlined = Frame("left", 0x100, line=7, file="shop.cc", inlined=(("fetch_add", 618),),
                    inlined_file=header)
    called = [Frame("right", 0x200, line=9, file="shop.cc"),
              Frame("operator++", 0x300, line=385, file=header)]
    profile = dprof_profile(64)
    for thread, stack in enumerate([[inlined], called]):
        common = dict(thread_number=thread, thread="t", object="pair", object_start=0x4000)
        profile.add(stack[-1:], 50, 0, 50, 0, address=0x4000, found="from the registers", **common)
        profile.add(stack, 0, 0, 0, 50, cache_line=0x4000, interleavings=30, offset=8 * thread,
                    size=8, access="write", **common)
    page.show(profile, "--metric", "samples")
    page.click("Show")
    [text] = re.findall("# false sharing: .*", kit.run("report", "in").stdout)
    assert page.texts(".panel .site .dim") == re.findall(r" at (\S+)", text) == [
        "shop.cc:7", "shop.cc:9"]


def test_a_count_of_calls_says_that_it_holds_the_recursion(page):
    """As the released probes record fib(20): its calls of itself stay in the first's context."""
    profile = Profile("dappprof", types=[("calls", "count"), ("elapsed", "nanoseconds")])
    profile.add(["main"], 1, 100)
    profile.add(["main", "fib"], 21891, 900)
    page.show(profile)
    for metric, entry in ("elapsed", "main led to 21,891 calls 900 ns"), \
                         ("calls", "main led to 21,891"):
        page.click(metric)
        with page.details():
            assert page.text("[aria-label=Callers]") == \
                f"Callers (counts include a function’s calls of itself) {entry}"


def test_a_recursive_function_is_called_once_by_its_caller(kit, page):
    kit.run("dappprof", "-ce", "--only", "main", "--only", "fib", "--save", "run.pb.gz",
            kit.build("probe/fib.c", "-O0"))
    folded = kit.run("report", "run.pb.gz", "--format", "folded", "--metric", "calls").stdout
    assert set(folded.splitlines()) == {"main 1", "main;fib 1", "main;fib;fib 21890"}
    kit.run("report", "run.pb.gz", "--metric", "calls", "--html", "page.html")
    page.open("page.html")
    with page.details():
        assert page.text("[aria-label=Callers]") == "Callers fib 21,890 main 1"


def test_blocked_and_waiting_for_a_cpu_are_apart_and_named_by_own_code(page):
    profile = sample_profile()
    for stack, count, state in (["work"], 100, "running"), (["work"], 70, "runnable"), \
            (["fetch", "std::mutex::lock()", "__gthread_mutex_lock"], 30, "blocked"):
        profile.add(["main", *stack], count, state=state, **MAIN_THREAD)
    page.show(profile)
    assert page.texts(".answer section") == [
        "Heaviest while running 100.0% 100 ms work demo",
        "Blocked, by caller 100.0% 30.0 ms fetch demo",
        "Waiting for a CPU 100.0% 70.0 ms work demo"]
    for label, total in ("Waiting", "100 ms"), ("Blocked", "30.0 ms"), ("For a CPU", "70.0 ms"):
        page.click(label)
        assert page.text(".total b") == total


def test_idle_threads_do_not_drown_the_other_waits(page):
    profile = sample_profile()
    profile.add(["main", "work"], 70, state="running", **MAIN_THREAD)
    profile.add(["main", "fetch"], 30, state="blocked", **MAIN_THREAD)
    for tid in range(5000, 5040):
        profile.add(["worker", "await_job"], 100, state="blocked", pid=4242, tid=tid, thread="pool")
    page.show(profile)
    assert page.texts(".answer section")[1] == \
        "Blocked, without idle threads 100.0% 30.0 ms fetch demo"


def test_values_below_zero_are_drawn_and_have_shares_of_the_sum_without_signs(page):
    profile = Profile(tool="", types=[("objects", "count")])
    for name, value in ("freed", -60), ("made", 30), ("kept", 10):
        profile.add(["main", name], value)
    page.show(profile)
    assert page.text(".total b") == "-20" and page.text(".card") == "-60.0% -60 freed demo"
    assert page.box_at(0.58, 2).startswith("freed in demo -60 (-60.0%)")
    assert page.box_at(0.62, 2).startswith("made in demo 30 (30.0%)")
    fallen, grown = page.pixel(0.3, 2), page.pixel(0.7, 2)
    assert fallen[2] > fallen[0] + 50 and grown[0] > grown[2] + 50
    page.click("Functions")
    assert [row["Self %"] for row in page.table()] == ["-60.0%", "30.0%", "10.0%", "0.0%"]


def test_a_difference_shows_what_grew_with_its_callees(kit, page):
    for side, count in ("old", 1000), ("new", 1890):
        profile = sample_profile()
        profile.add(["main", "load", "read"], count, **MAIN_THREAD)
        profile.add(["main", "load", "parse"], count, **MAIN_THREAD)
        profile.add(["main", "idle"], 4000, **MAIN_THREAD)
        profile.save(kit.dir / side)
    kit.run("diff", "old", "new", "--html", "own.html")
    page.open("own.html")
    assert page.texts('[aria-label="With callees"] .card') == ["+89.0% +1.78 s load demo"]
    kit.run("diff", "old", "new", "--sort", "total", "--html", "total.html")
    page.open("total.html", "#view=Functions")
    [load] = [row for row in page.table() if row["Function"] == "load"]
    assert [load[title] for title in ("Old", "New", "Percent", "Itself")] == [
        "2.00 s", "3.78 s", "+89.0%", "0"]


def epochs(count, pause_after):
    """Ten minutes each, with a pause of three hours. `grower` goes from 900 to 3,500 samples, but
    falls a little over the last few."""
    profile = Profile("dcpid", duration=count * 600 * SECOND, types=[
        ("cpu_clock_samples", "count"), ("cpu_clock", "nanoseconds")])
    spans = []
    for i in range(count):
        start = 1779210000 + 600 * i + (3 * 3600 if i > pause_after else 0)
        name = time.strftime("%Y%m%d%H%M", time.gmtime(start))
        spans.append(f"{name} {start * SECOND} {600 * SECOND}")
        profile.add(["grower"], 900 if i < count // 2 else 3500 + 10 * (count - 1 - i), epoch=name)
        profile.add(["steady"], 1000, epoch=name)
    profile.properties["epoch_span"] = spans
    return profile


def test_epochs_show_the_whole_change_their_gaps_and_the_chosen_duration(page):
    page.show(epochs(40, pause_after=9))
    page.click("By procedure")
    assert {row["Procedure"]: row["Change"] for row in page.table()} == {
        "grower": "+288.9%", "steady": "~ +0.0%"}
    assert "05-19 17:00" in page.table()[0]
    labels = page.run("""return [...document.querySelectorAll('.when')].map(label => {
        const text = new Range(); text.selectNodeContents(label);
        return text.getBoundingClientRect().toJSON(); })""")
    assert len(labels) >= 2 and labels[-1]["right"] <= page.boxes(".panel")[0]["right"]
    assert_apart(labels)
    tick, bar = page.boxes(".when-tick")[0], page.boxes(".bars button")[0]
    assert bar["left"] < tick["left"] < bar["right"]
    assert page.text(".panel th:last-child") == "05-20 02:30"
    assert page.is_phone or page.is_in_sight(".panel th:last-child")
    assert page.labels(".bars > :nth-child(11)") == page.labels(".hole") == ["No data for 3.0 h"]

    page.choose("Epoch", "05-19 17:10")
    assert page.texts(".facts > *") == ["over 10.0 min", "epoch 05-19 17:10 UTC"]
    assert {row["Change"] for row in page.table()} == {"~ +0.0%"}


@pytest.mark.parametrize("path", ["main.c", "./main.c", "sub/../main.c", "/proc/self/cwd/main.c"])
def test_a_relative_source_path_is_not_looked_for_in_the_current_directory(kit, path):
    os.mkdir(kit.dir / "sub")
    (kit.dir / "main.c").write_text("unrelated();\n" * 40)
    for source, is_embedded in (path, False), (str(kit.dir / "main.c"), True):
        demo(source).save(kit.dir / "in")
        assert ("unrelated();" in kit.run("report", "in", "--format", "html").stdout) == is_embedded


@pytest.mark.parametrize("directory", ["project", "project/build"])
@pytest.mark.parametrize("mapped_to", [".", "/proc/self/cwd"])
def test_source_of_a_build_that_hides_its_directory_is_found_near_the_program(kit, directory,
                                                                              mapped_to):
    project, program = kit.dir / "project", kit.dir / directory / "app"
    (project / "build").mkdir(parents=True)
    source = project / "main.c"
    text = """volatile long sink;
        int main(void)
        {
            for (long i = 0; i < 50000000; i++) sink = i; /* the loop */
        }"""
    source.write_text(text)
    subprocess.run(["cc", "-g", f"-ffile-prefix-map={project}={mapped_to}", "main.c",
                    "-o", program], cwd=project, check=True)
    kit.run("sample", "--save", "in", "--", program)
    built = program.stat().st_mtime
    for content, age, is_embedded in [
            (text, 0, True), (text, -5, False), ("\n" + text, 0, False),
            (text.replace("main", "domain"), 0, False), ("\nint main(); /* the loop */", 0, False)]:
        source.write_text(content)
        os.utime(source, (built - age, built - age))
        assert ("/* the loop" in kit.run("report", "in", "--format", "html").stdout) == is_embedded


def test_source_is_found_near_a_program_whose_functions_have_no_first_line(kit):
    image = Image(str(kit.dir / "app"), 0x400000)
    profile = sample_profile()
    profile.add([Frame("main.(*Shop).serve", line=3, file="./main.go", image=image)], 1,
                **MAIN_THREAD)
    profile.save(kit.dir / "in")
    for name, is_embedded in ("serve", True), ("other", False):
        (kit.dir / "main.go").write_text(f"func (s *Shop) {name}() {{\n\n\ts.sell()\n}}\n")
        assert ("s.sell()" in kit.run("report", "in", "--format", "html").stdout) == is_embedded


def test_the_hottest_line_of_a_long_function_is_in_sight(kit, page):
    source = kit.dir / "long.c"
    source.write_text("".join(f"step_{line}();\n" for line in range(1, 400)))
    profile = sample_profile()
    for line in range(1, 400, 3):
        profile.add(["main", Frame("long", 0x100, line, line, str(source))],
                    500 if line == 301 else 1, **MAIN_THREAD)
    page.show(profile)
    with page.details():
        assert page.text(".hot-line") == "Hottest line: long.c:301 (500 ms) step_301();"
        assert page.is_in_sight(".hot-line") and page.is_in_sight(".hottest .dim")
        assert page.text(".hottest .dim") == "301"


@pytest.mark.every_screen
def test_names_keep_their_end_and_a_tap_changes_what_is_in_sight(page):
    profile = sample_profile()
    for i, name in enumerate(LONG_NAMES):
        profile.add(["main", name], 100 - i, **MAIN_THREAD)
    page.show(profile)
    page.click("Functions")
    assert page.cut_names() == []
    for shown, end in zip(page.texts(".panel td .fits"), LONG_NAMES.values()):
        assert re.search(re.escape(end) + r" ?(<…>)?(\(…?\))?( const)?$", shown)
    for target, end in (".card:nth-child(2)", "_M_realloc_insert"), \
                       (".panel tr:nth-child(3) .name", "operator<<"):
        page.tap(target)
        assert end in page.text("aside h2") and page.is_in_sight("aside h2")
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")


@long_test
def test_no_view_of_a_real_cpp_program_cuts_a_name_or_outgrows_the_screen(kit, page):
    program = kit.build("report/inventory.cc", "-O1")
    for tool, rounds in (["sample"], 200000), (["dprof"], 400000), (["dappprof", "-ce"], 5000), \
                        (["perfcnt"], 5000):
        kit.run(*tool, "--html", "page.html", "--", program, rounds)
        page.open("page.html")
        for view in page.texts(".tabs button"):
            page.click(view, ".tabs")
            assert page.texts(".fits") and page.cut_names() == []
            assert page.run("return document.documentElement.scrollWidth <= innerWidth")
        assert "char_traits<char>, std::allocator" not in page.text(".notices")
