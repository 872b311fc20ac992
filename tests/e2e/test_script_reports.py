"""The frames of Python, Java and JavaScript in every report, from profiles with known contents."""
import json
import os
import re

import pytest

from harness import NOBODY, long_test, require, require_root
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


def version_in(directory, counts):
    return profile_of(*([script_frame("<module>", f"{directory}/{file}", 1), count]
                        for file, count in counts.items()))


@pytest.mark.sanitize
@pytest.mark.parametrize("directory", ["/v1", "/v2", "/old/v1"])
def test_diff_and_dcpistats_keep_files_of_one_name_apart(kit, directory):
    old = version_in(directory, {"web/util.py": 100, "db/util.py": 900, "util.py": 50})
    new = version_in("/v2", {"web/util.py": 900, "db/util.py": 100, "util.py": 60})
    assert changes(kit, old, new) == {("<module>", "web/util.py"): (100, 900),
                                      ("<module>", "db/util.py"): (900, 100),
                                      ("<module>", "v2/util.py"): (50, 60)}
    for name in "old", "new":
        (kit.dir / name).rename(kit.dir / f"{name}.pb.gz")
    table = kit.run("dcpistats", "-set", "old.pb.gz", "-set", "new.pb.gz").stdout
    assert re.search(r" more +<module> +web/util.py\n", table)
    assert re.search(r" less +<module> +db/util.py\n", table)


def test_diff_pairs_a_file_whose_namesake_has_samples_on_one_side_only(kit):
    old = version_in("/v1", {"util.py": 50, "db/util.py": 900})
    assert changes(kit, old, version_in("/v2", {"util.py": 60})) == {
        ("<module>", "v2/util.py"): (50, 60), ("<module>", "db/util.py"): (900, 0)}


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


def test_root_reads_no_script_that_the_targets_user_could_not(kit):
    require_root()
    for path, mode in (kit.dir, 0o755), (kit.dir / "closed", 0o750):
        path.mkdir(exist_ok=True)
        path.chmod(mode)
        (path / "worker.py").write_text(SOURCE)
    nobody = f"{NOBODY} {NOBODY}"
    for directory, users, is_shown in [(".", [nobody], True), ("closed", [nobody], False),
                                       ("closed", [nobody, "0 0"], True)]:
        profile = handler_in(kit.dir / directory / "worker.py", script_user=users)
        assert ("price(request)" in page_text(kit, profile)) == is_shown


def test_a_file_that_is_not_what_ran_is_shown_only_as_changed(kit):
    script = kit.dir / "worker.py"
    script.write_text(SOURCE.replace("handle", "other"))
    assert '"isNewer":true' in page_text(kit, handler_in(script, launch_time=10**18))
    os.utime(script, (1, 1))
    assert "price(request)" not in page_text(kit, handler_in(script, launch_time=10**18))


def test_a_sum_of_profiles_has_the_scripts_of_each(kit):
    for name in "one", "two":
        (kit.dir / name).mkdir()
        (kit.dir / name / f"{name}.py").write_text(SOURCE.replace("price", f"price_{name}"))
        handler_in(f"{name}.py", script_directory=f"{kit.dir}/{name}").save(kit.dir / f"{name}.in")
    text = kit.run("report", "one.in", "two.in", "--format", "html").stdout
    assert "price_one(request)" in text and "price_two(request)" in text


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


@pytest.mark.sanitize
def test_dcpis_tools_keep_namesakes_apart(kit):
    version_in("/a", {"web/util.py": 30, "db/util.py": 10}).save(kit.dir / "in.pb.gz")
    ranking = kit.run("dcpiprof", "in.pb.gz").stdout.splitlines()[-2:]
    assert [(line.split()[0], *line.split()[-3:]) for line in ranking] == [
        ("30", "<module>", "(web/util.py)", "[python]"),
        ("10", "<module>", "(db/util.py)", "[python]")]
    for name, listed in ("<module>", 2), ("<module> (db/util.py)", 1):
        listing = kit.run("dcpilist", name, "[python]", "in.pb.gz").stdout
        assert listing.count("100.00%") == listed


def test_a_saved_profile_with_scripts_still_reads_the_same(kit):
    assert kit.run("report", FIXTURE).stdout == FIXTURE.with_name("scripts-1.txt").read_text()


@long_test
def test_pprof_shows_a_scripts_lines(kit):
    require("/usr/bin/go")
    top = kit.execute("/usr/bin/go", "tool", "pprof", "-top", "-lines", FIXTURE).stdout
    assert "compute /tmp/shop/shop.py:14" in top
