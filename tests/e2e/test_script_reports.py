"""The frames of Python, Java and JavaScript in every report, from profiles with known contents."""
import json
import os

import pytest

from harness import long_test, require
from naming import Named
from programs import ROOT
from synthetic import Frame, Image, Profile, script_frame

FIXTURE = ROOT / "tests/fixtures/scripts-1.pb.gz"
THREAD = {"pid": 100, "tid": 100, "thread": "shop", "state": "running"}
SOURCE = "import os\n\n\ndef handle(request):\n    parse(request)\n    total = price(request)\n"


def profile_of(*stacks, **properties):
    profile = Profile(**properties)
    for *frames, count in stacks:
        profile.add(["main", *frames], count, **THREAD)
    return profile


def report(kit, profile, *options):
    return kit.run("report", profile.save(kit.dir / "in"), *options).stdout


def own_samples(kit, *arguments):
    functions = json.loads(kit.run("report", *arguments, "--format", "json").stdout)["functions"]
    return {(function["name"], function["image"]): function["self"]["samples"]
            for function in functions if function["self"]["samples"]}


def page_text(kit, profile, *options):
    return report(kit, profile, "--format", "html", *options)


@pytest.mark.sanitize
def test_namesakes_are_told_apart_by_the_shortest_end_of_their_paths_and_by_line(kit):
    places = [("/a/cart.py", 1), ("/a/web/util.py", 1), ("/a/db/util.py", 1), ("util.py", 1),
              ("/a/web/__init__.py", 1), ("/a/app.js", 7), ("/a/app.js", 30), ("", 0),
              ("/1/a/b/c/d/e.py", 1), ("/2/a/b/c/d/e.py", 1), ("<string>", 1), ("/", 1)]
    images = ["cart.py", "web/util.py", "db/util.py", "util.py", "web/__init__.py", "app.js:7",
              "app.js:30", "[python]", "/1/a/b/c/d/e.py", "/2/a/b/c/d/e.py", "<string>", "/"]
    profile = profile_of(*([script_frame("run", file, first + 1, first), count]
                           for count, (file, first) in enumerate(places, 1)))
    profile.save(kit.dir / "in")
    expected = {("run", image): count for count, image in enumerate(images, 1)}
    assert own_samples(kit, "in") == expected
    assert own_samples(kit, "in", "in") == {key: 2 * count for key, count in expected.items()}


def test_the_call_graph_lists_a_scripts_own_time_by_line(kit):
    def handle(line):
        return script_frame("Worker.handle", "/a/worker.py", line)

    text = report(kit, profile_of([handle(5), 30], [handle(6), 50], [handle(6), "memcpy", 20]))
    frames = {tuple(stack[1:]): count for stack, count in Named(text).stacks.items()}
    assert frames == {(("Worker.handle", "worker.py", "worker.py:5"),): 30,
                      (("Worker.handle", "worker.py", "worker.py:6"),): 50,
                      (("Worker.handle", "worker.py", "worker.py:6"), ("memcpy", "demo", None)): 20}
    assert "        Worker.handle  (in worker.py)        80\n" in text
    assert "[python]" not in text.split("Binary Images:")[1]


def changes(kit, old, new):
    result = kit.run("diff", old.save(kit.dir / "old"), new.save(kit.dir / "new"), "--format",
                     "json", "--metric", "samples")
    return {(row["name"], row["image"]): (row["old"], row["new"])
            for row in json.loads(result.stdout)["functions"] if row["old"] or row["new"]}


def test_diff_follows_a_script_to_another_directory_line_and_name(kit):
    def version(directory, main, shift, slow):
        def frame(name, file):
            return script_frame(name, f"{directory}/{file}", 20 + shift, 10 + shift)

        return profile_of([frame("<module>", main), 100], [frame("price", main), slow],
                          [frame("run", "web.py"), 300], [frame("run", "db.py"), 400],
                          [frame(f"(anonymous ui.js:{10 + shift})", "ui.js"), 500])

    assert changes(kit, version("/v1", "before.py", 0, 1000), version("/v2", "after.py", 3, 2000)) \
        == {("<module>", "after.py"): (100, 100), ("price", "after.py"): (1000, 2000),
            ("run", "web.py"): (300, 300), ("run", "db.py"): (400, 400),
            ("(anonymous)", "ui.js"): (500, 500)}


def handler_in(path, **properties):
    return profile_of([script_frame("Worker.handle", str(path), 6, 4), 10], **properties)


@long_test
def test_the_page_shows_a_scripts_hottest_line(kit, page):
    (kit.dir / "worker.py").write_text(SOURCE)
    page.show(handler_in(kit.dir / "worker.py"))
    with page.details():
        assert page.text(".hot-line").endswith("worker.py:6 (10.0 ms) total = price(request)")


@pytest.mark.parametrize("name, head, is_shown", [
    ("worker.py", "", True), ("worker", "#!/usr/bin/python3", True), ("shadow", "", False),
    ("start", "#!/bin/sh", False)])
def test_only_what_looks_like_a_script_is_read(kit, name, head, is_shown):
    (kit.dir / name).write_text(head + SOURCE)
    (kit.dir / "link.py").symlink_to(name)
    for path in name, "link.py":
        assert ("price(request)" in page_text(kit, handler_in(kit.dir / path))) == is_shown
    assert "price(request)" not in page_text(kit, handler_in(kit.dir / name), "--no-source")


@pytest.mark.sanitize
def test_a_script_of_a_container_is_sought_in_its_root_and_else_must_prove_itself(kit):
    outside = kit.dir / "worker.py"
    profile = handler_in(outside, script_root=f"{os.getpid()} 1")
    for text, is_shown in [(SOURCE, True), (SOURCE.replace("handle", "other"), False),
                           ("def handle(): price(request)\n", False)]:
        outside.write_text(text)
        assert ("price(request)" in page_text(kit, profile)) == is_shown
    inside = kit.dir / "root" / outside.relative_to("/")
    inside.parent.mkdir(parents=True)
    inside.symlink_to("/real.py")
    (kit.dir / "root/real.py").write_text(SOURCE.replace("price", "inner_price"))
    assert "inner_price(request)" in page_text(kit, profile, "--source-root", "root")
    refusal = kit.run("report", "in", "--source-root", "absent", status=1).stderr
    assert "cannot open the directory absent" in refusal


@pytest.mark.parametrize("method, is_shown", [("total", True), ("other", False)])
def test_javas_source_is_found_from_the_class_path(kit, method, is_shown):
    source = kit.dir / "src/main/java/com/shop/Cart.java"
    source.parent.mkdir(parents=True)
    source.write_text(f"class Cart {{\n  int {method}() {{\n    return priceOfAll;\n  }}\n}}\n")
    frame = script_frame("com.shop.Cart.total", "com/shop/Cart.java", 3, 3, "[java]")
    profile = profile_of([frame, 10], script_directory=["/absent", f"{kit.dir}/target/classes"])
    assert ("priceOfAll" in page_text(kit, profile)) == is_shown


def test_time_in_the_runtime_and_its_library_is_put_down_to_the_programs_own_script(kit):
    in_runtime = Frame("list_sort", image=Image("/usr/lib/libpython3.12.so.1.0", 0x7f0000000000))
    own = script_frame("__init__", "/a/cart.py", 5)
    library = script_frame("dumps", "/usr/lib/python3.12/json/__init__.py", 200)
    data = page_text(kit, profile_of([own, library, in_runtime, 10]))
    functions, ownness = (json.JSONDecoder().raw_decode(data.split(f'"{key}":', 1)[1].lstrip())[0]
                          for key in ("functions", "ownness"))
    assert {name for (name, _), rank in zip(functions, ownness) if rank > 1} == {"main", "__init__"}


def test_dcpis_tools_list_a_script_by_line(kit):
    profile = Profile("dcpid", types=(("cpu_clock_samples", "count"), ("cpu_clock", "nanoseconds")))
    for line, count in (6, 30), (5, 10):
        profile.add([script_frame("Cart.total", "com/Cart.java", line, 4, "[java]")], count)
    profile.save(kit.dir / "in.pb.gz")
    listing = kit.run("dcpilist", "Cart.total", "[java]", "in.pb.gz").stdout.splitlines()[-2:]
    assert [line.split() for line in listing] == [["10", "25.00%", "com/Cart.java:5"],
                                                  ["30", "75.00%", "com/Cart.java:6"]]
    ranking = kit.run("dcpitopcounts", "in.pb.gz").stdout.splitlines()[-2:]
    assert [(line.split()[0], line.split()[-1]) for line in ranking] == [("30", "Cart.java:6"),
                                                                         ("10", "Cart.java:5")]


def test_a_saved_profile_with_scripts_still_reads_the_same(kit):
    assert kit.run("report", FIXTURE).stdout == FIXTURE.with_name("scripts-1.txt").read_text()


@long_test
def test_pprof_shows_a_scripts_lines(kit):
    require("/usr/bin/go")
    top = kit.execute("/usr/bin/go", "tool", "pprof", "-top", "-lines", FIXTURE).stdout
    assert "compute /tmp/shop/shop.py:14" in top
