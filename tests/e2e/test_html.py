"""The HTML report, driven in a browser. Its numbers are checked against the text reports."""
import json
import os
import re

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from examples import AS_SHOWN, MAIN_THREAD, awkward, demo, flat, sample_profile
from harness import require
from synthetic import Frame, Profile


def number(text):
    return int(text.replace(",", ""))


def test_it_opens_on_the_warnings_and_the_heaviest_functions(page):
    page.show(demo(warning="Mind the gap.", **{"lost.many": 18, "lost.few": 17}))
    assert page.texts(".notices > *") == ["Lost 18 samples: many", "Warning Mind the gap.",
                                          "1 note on less than 1% of the samples"]
    assert page.texts(".card") == ["66.7% 600 ms scan demo", "33.3% 300 ms parse demo",
                                   "100.0% 890 ms libx+0x5940 libx.so.1"]
    assert page.text("aside h2") == "scan"


def test_the_flame_graph_zooms_inverts_searches_and_filters(page):
    page.show(demo())
    page.choose("Thread", "demo (4242)")
    assert page.text(".total") == "900 ms wall (50.0% of all)"
    assert page.box_at(0.6, 3) == "scan in demo 600 ms (66.7%) own 600 ms 600 samples"
    assert page.box_at(0.7, 3) is None
    page.point(0.6, 3).click().perform()
    assert page.box_at(0.95, 3).startswith("scan")
    page.click("Reset zoom")
    assert page.box_at(0.95, 3) is None

    page.click("Inverted")
    assert page.box_at(0.9, 1).startswith("parse in demo 300 ms")
    assert page.box_at(0.1, 2).startswith("parse in demo 600 ms")
    page.press("/", "^sc")
    assert page.text(".matched") == "Matches: 600 ms (66.7%)"
    assert page.pixel(0.3, 1)[3] == 255 > page.pixel(0.8, 1)[3]

    page.choose("Thread", "All threads")
    page.click("Waiting")
    assert page.box_at(0.5, 1).startswith("libx.so.1+0x5940 in libx.so.1 900 ms (100.0%)")


def test_the_keyboard_alone_will_do(page):
    page.show(flat({"big": 30, "small": 10}))
    for _ in range(20):
        if page.driver.switch_to.active_element.tag_name != "canvas":
            page.press(Keys.TAB)
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert page.text(".status").startswith("small") and page.text("aside h2") == "small"
    page.press(Keys.ESCAPE, "i", Keys.DOWN)
    assert page.text(".status").startswith("big")
    light = page.find("body").value_of_css_property("background-color")
    page.press("t", "2", "/", "(big")
    assert page.find("body").value_of_css_property("background-color") != light
    assert page.table() == []
    page.press(Keys.ESCAPE)
    assert len(page.table()) == 3


def test_the_table_sorts_and_leads_to_callers_and_callees(page):
    profile = sample_profile()
    profile.add(["main", "a", "b", "a", "b"], 5, **MAIN_THREAD)
    profile.add(["main", "z", "a"], 2, **MAIN_THREAD)
    page.show(profile, "--metric", "samples")
    page.click("Functions")
    assert [(row["Function"], row["Self"], row["Total"]) for row in page.table()][:2] == [
        ("b", "5", "5"), ("a", "2", "7")]
    for order in ["a", "b", "main", "z"], ["z", "main", "b", "a"]:
        page.click("Function", "thead")
        assert [row["Function"] for row in page.table()] == order
    page.click("a", ".panel")
    with page.details():
        assert sorted(page.texts("[aria-label=Callers] .entry")) == ["b 5", "main 5", "z 2"]
        assert page.texts("[aria-label=Callees] .entry") == ["b 5"]
        page.click("z", "aside")
        assert page.texts("[aria-label=Callees] .entry") == ["a 2"]


def test_a_real_run_agrees_with_its_text_and_shows_its_source(kit, page):
    kit.run("sample", "-file", "run.txt", "--html", "run.html", "--",
            kit.build("report/pipeline.c"))
    tops = re.findall(r"^ {8}(\D.*?)(?:  \(in (.*)\))? {8}(\d+)$",
                      (kit.dir / "run.txt").read_text(), re.M)
    page.open("run.html")
    page.click("Functions")
    shown = {(row["Function"], row["Image"]): number(row["Samples"]) for row in page.table()}
    assert {(name, image): int(count) for name, image, count in tops} == \
        {key: count for key, count in shown.items() if count >= 5} != {}
    page.click("mix", ".panel")
    assert [row for row in page.table(".source") if "the hot line" in row[""] and row["Total"]]


def test_source_is_only_near_counted_lines_and_can_be_left_out(kit, page):
    text = "".join(f"line_{i};\r\n" for i in range(1, 100))
    for name in "demo.c", "id_rsa":
        (kit.dir / name).write_text(text)
    os.symlink("id_rsa", kit.dir / "link.c")
    os.mkfifo(kit.dir / "pipe.c")
    page.show(demo(str(kit.dir / "demo.c")))
    page.tap(".card[title=parse]")
    assert [(row["Self"], row["Total"], row[""]) for row in page.table(".source") if row["Total"]] \
        == [("300 ms", "300 ms", "line_9;"), ("", "600 ms", "line_12;")]
    assert "line_70" not in (kit.dir / "page.html").read_text()
    for name, *options in ["demo.c", "--no-source"], ["id_rsa"], ["link.c"], ["pipe.c"]:
        demo(str(kit.dir / name)).save(kit.dir / "in")
        assert "line_9" not in kit.run("report", "in", "--format", "html", *options).stdout


def test_awkward_names_stay_text(page):
    page.show(awkward())
    page.click("Flame graph")
    assert page.box_at(0.7, 1).startswith(AS_SHOWN[5])
    page.click("Functions")
    assert [row["Function"] for row in page.table()] == AS_SHOWN
    page.click("About")
    assert page.text("h1") == AS_SHOWN[5] and page.texts("img") == []
    assert len(page.texts("script")) == 2


def test_empty_deep_and_foreign_profiles_open(page):
    page.show(sample_profile())
    assert "no samples" in page.text(".note")
    deep = Profile(tool="", types=[("space", "bytes")])
    deep.add([Frame("down")] * 16384, 2048)
    page.show(deep)
    page.driver.execute_script("document.querySelector('.flame-window').scrollTop = 1e6")
    assert page.box_at(0.5, 10) == "down in demo 2.00 KiB (100.0%)"


def test_a_difference_is_red_or_blue_only_beyond_the_noise(kit, page):
    flat({"up": 2000, "same": 3000, "down": 2000, "gone": 500}).save(kit.dir / "old")
    flat({"up": 4000, "same": 3020, "down": 1000}).save(kit.dir / "new")
    text = kit.run("diff", "old", "new", "--html", "diff.html").stdout
    page.open("diff.html")
    assert page.text(".finding") == text.splitlines()[-1]
    up, same, down = (page.pixel(across, 2) for across in (0.3, 0.7, 0.95))
    assert up[0] > up[2] + 50 and down[2] > down[0] + 50 and abs(same[0] - same[2]) < 15
    assert page.box_at(0.3, 2) == "up in demo 2.00 s → 4.00 s (+100.0%)"
    page.click("Width: old")
    assert page.box_at(0.97, 2).startswith("gone")
    page.click("Functions")
    for row in page.table()[:4]:
        cells = (re.escape(row[title].lstrip("~ "))
                 for title in ("Old", "New", "Change", "Percent"))
        assert re.search(" +".join(cells) + f".* {row['Function']} ", text)


def test_calls_agree_with_dappprof(kit, page):
    text = kit.run("dappprof", "-ce", "--html", "calls.html", kit.build("report/pipeline.c"),
                   1, 40).stderr
    counts, times = (dict(re.findall(r"^(\S+) +(\d+)$", table, re.M))
                     for table in text.split("ELAPSED"))
    page.open("calls.html")
    page.click("Calls", "thead")
    rows = page.table()
    assert {row["Function"]: row["Calls"] for row in rows if row["Calls"] != "0"} == counts
    assert [row["Calls"] for row in rows[:3]] == ["40"] * 3
    [check] = [row["Elapsed"].split() for row in rows if row["Function"] == "check"]
    shown = float(check[0]) * {"ms": 1e6, "s": 1e9}[check[1]]
    assert shown == pytest.approx(int(times["check"]), rel=0.01)
    page.click("check", ".panel")
    with page.details():
        assert page.text("[aria-label=Callers] .entry").startswith("main 40 calls")


def test_calls_without_their_callers_keep_their_totals(page):
    profile = Profile("dappprof", types=[("calls", "count"), ("elapsed_inclusive", "nanoseconds"),
                                         ("elapsed", "nanoseconds")])
    profile.add(["main"], 1, 900, 200)
    profile.add(["[other callers]", "f"], 3, 0, 700)
    profile.add(["main", "tiny"], 5, 0, 0, untimed=1)
    page.show(profile)
    times = {row["Function"]: row["Elapsed"] for row in page.table()}
    assert (times["main"], times["f"], times["tiny"]) == ("900 ns", "700 ns", "untimed")


def test_the_library_matrix_agrees_with_perfcnt(kit, page):
    require("sqlite3")
    kit.run("perfcnt", "--save", "calls", "--html", "calls.html", "sqlite3", ":memory:", "select 1")
    samples = json.loads(kit.run("report", "calls", "--format", "json").stdout)["samples"]
    text = kit.run("perfcnt", "-f", "sqlite3", "-t", "libsqlite3", "sqlite3", ":memory:",
                   "select 1").stdout
    [library] = {sample["labels"]["to"] for sample in samples
                 if sample["labels"].get("to", "").startswith("libsqlite3")}
    counts = dict(re.findall(r"^ *(\w+) +(\d+) .*%$", text, re.M))
    page.open("calls.html")
    page.click("Libraries")
    [cell] = [row[library] for row in page.table() if row["Caller"] == "sqlite3"]
    calls = f"{sum(map(int, counts.values())):,} calls"
    assert cell.endswith(calls)
    page.tap(page.find(".matrix").find_element(By.XPATH, f'.//button[span="{calls}"]'))
    assert {row["Function"]: number(row["Calls"]) for row in page.table() if row["Calls"] != "0"} \
        == {name: int(count) for name, count in counts.items()}


def test_the_heat_map_agrees_with_dprof_and_zooms(kit, page):
    text = kit.run("dprof", "-int", "--html", "memory.html", kit.build("report/table.c")).stdout
    rows = re.findall(r"^ *(0x\w+) +(\d+) +(\d+) +(\d+) +table", text, re.M)
    page.open("memory.html")
    page.press("/", "^table$")

    def shown():
        cells = [re.search(r"\((\d+)\), ([\d,]+) reads?, ([\d,]+) write", label).groups()
                 for label in page.labels(".heat button")]
        return [sum(number(cell[i]) for cell in cells) for i in (1, 2)], {cell[0] for cell in cells}

    def listed(chosen):
        return [sum(int(row[i]) for row in chosen) for i in (2, 3)], {row[1] for row in chosen}

    assert page.texts(".object h3") == ["table"] and shown() == listed(rows)
    page.choose("Thread", "table (1)")
    own = [row for row in rows if row[1] == "1"]
    assert shown() == listed(own)
    first, last = re.findall(r"(?<!\+)0x\w+", page.labels(".heat button")[0])
    page.tap(".heat button")
    within = range(int(first, 0), int(last, 0) + 1)
    assert shown() == listed([row for row in own if int(row[0], 0) in within])


def test_false_sharing_is_drawn_byte_by_byte(kit, page):
    profile = Profile("dprof", bucket_size=64, types=[
        (name, "count") for name in ("samples", "reads", "writes", "false_sharing")])
    uses = (0, 8, "left", "write"), (12, 4, "right", "read")
    for thread, (offset, size, field, access) in enumerate(uses):
        common = dict(thread_number=thread, thread="t", object="pair", object_start=0x4000,
                      field=f"pair.{field}")
        profile.add([field], 50 + thread, 50 * thread, 50 - 50 * thread, 0, address=0x4000,
                    found="from the registers", **common)
        profile.add([field], 0, 0, 0, 50 + thread, cache_line=0x4000, interleavings=30,
                    offset=offset, size=size, access=access, **common)
    page.show(profile, "--metric", "samples")
    assert "# false sharing: pair" in kit.run("report", "in").stdout
    page.click("Show")
    assert page.labels("button.byte") == \
        [f"Byte {i}: pair.left, t (0) writes, 50 samples" for i in range(8)] + \
        [f"Byte {i}: pair.right, t (1) reads, 51 samples" for i in range(12, 16)]
    page.click("Samples", ".panel")
    assert [row["Bytes"] for row in page.table()] == ["12–15", "0–7"]


def test_epochs_agree_with_dcpiprof(kit, page):
    program = kit.build("report/pipeline.c")
    for percent in 60, 200:
        kit.run("dcpid", "db", "--", program, percent, 300)
    epochs = sorted(path.name for path in (kit.dir / "db").glob("2*"))
    kit.run("report", "db", "--out", "db.html", "--metric", "cpu_clock_samples")
    page.open("db.html")
    page.click("Sum")
    page.click("pipeline", ".panel")
    [parse] = [row for row in page.table() if row["Procedure"] == "parse"]
    titles = [title for title in page.texts(".panel th") if re.match(r"\d\d-", title)]
    texts = [kit.run("dcpiprof", "-db", "db", "-epoch", epoch).stdout for epoch in epochs]
    counts = [int(re.search(r"^ *(\d+) .* parse ", text, re.M)[1]) for text in texts]
    assert [number(parse[title]) for title in titles] == counts and len(counts) == 2
    page.tap(".chart button")
    page.click("Functions")
    assert [number(row["Self"]) for row in page.table() if row["Function"] == "parse"] == counts[:1]
