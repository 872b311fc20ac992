"""The reports of a heap profile, from profiles whose truth is known."""
import json
import os
import pty
import re
import statistics
import termios

import pytest

from diffing import diff, row
from harness import require
from heap_examples import (CACHE, HANDLE, KIB, LEAK, LIBC, METRICS, MIB, START, STEPS, Heap, at,
                           server)
from programs import ROOT
from synthetic import Frame, field, message, varint

EVERY = 512 * KIB
LEAKED = 2500 * (40 * KIB + 983)
FIXTURE = ROOT / "tests/fixtures/heap-1.pb.gz"


def report(kit, heap, *options, **more):
    return kit.run("report", heap.save(kit.dir / "in"), *options, **more).stdout


def heap_json(kit, heap, *options):
    return json.loads(report(kit, heap, "--format", "json", *options))["heap"]


def by_function(heap):
    return {site["function"]: site for site in heap["sites"]}


def fields(text):
    return dict(re.findall(r"^([A-Z][\w ]+): +(.*)", text, re.M))


def part(text, title):
    [body] = re.findall(rf"^{title}:\n.*\n((?:.+\n)*)", text, re.M)
    return [" ".join(line.split()) for line in body.splitlines()]


@pytest.mark.sanitize
def test_the_text_opens_on_the_answer(kit):
    heap = server(mapped=True)
    heap.map([*START, at("main", 200), at("open_arena", 12)], 96 * MIB, 64 * MIB)
    text = report(kit, heap)
    assert text.startswith("Heap of server (pid 100) over 5.00 s, with every block counted\n\nSt")
    found = fields(text)
    assert found["Still allocated"] == f"220 MiB ({120 * MIB + LEAKED} bytes) in 4420 blocks"
    assert found["At the peak"] == f"330 MiB ({280 * MIB + LEAKED // 2} bytes), at 2.500 s"
    assert found["In all"].endswith("in 12423 blocks, or 274 MiB a second")
    assert found["Still growing"] == "remember (session.c:88), by 20.0 MiB a second"
    assert found["Resident"] == "335 MiB at the end, 334 MiB of it anonymous"
    assert found["Own mmap"].startswith("64.0 MiB still mapped, of 96.0 MiB in all")
    assert part(text, "Still allocated at the end") == [
        "120 MiB 54.5% 1920 fill_cache (cache.c:31)",
        "▃▅██████████████ steady from main (server.c:205)",
        "100 MiB 45.5% 2500 remember (session.c:88) via strdup",
        "▁▁▂▂▃▃▄▄▅▅▆▆▇▇██ growing from handle (server.c:120) < main (server.c:212)"]
    assert part(text, "Allocated at the peak")[0] == (
        "150 MiB 45.5% compact (store.cc:140) via std::vector<int>::resize(…)")
    assert part(text, "Allocated in all")[0] == "1000 MiB 73.0% 8000 parse (parser.c:57)"
    assert part(text, "Still mapped by the program's own mmap")[0] == (
        "64.0 MiB 100.0% open_arena (server.c:12)")
    assert "±" not in text and "Not seen" not in found
    assert part(report(kit, heap, "--limit", "1"), "Allocated in all")[-1] == (
        "370 MiB 27.0% 4423 (3 more sites)")


def test_the_error_is_the_spread_of_the_estimates(kit):
    """Each of many sites is one trial: of tiny, middling or huge blocks, or of two kinds."""
    heap = Heap(16 * KIB)
    kinds = {"tiny": [(400, 1000)], "middling": [(20_000, 40)], "huge": [(MIB, 5)],
             "mixed": [(600, 400), (30_000, 12)]}
    for kind, blocks in kinds.items():
        for trial in range(200):
            for size, count in blocks:
                heap.allocate([at(f"{kind}{trial}", 1)], size, count, 0)
    sites = by_function(heap_json(kit, heap))
    for kind, blocks in kinds.items():
        for metric, truth in (("inuse_space", sum(size * count for size, count in blocks)),
                              ("alloc_objects", sum(count for _, count in blocks))):
            trials = [sites[f"{kind}{trial}"] for trial in range(200)]
            misses = [site["values"][metric] - truth for site in trials]
            errors = [site["errors"][metric] for site in trials]
            assert sum(abs(miss) <= error for miss, error in zip(misses, errors)) >= 180
            assert statistics.mean(errors) == pytest.approx(1.96 * statistics.pstdev(misses), 0.15)


def level_heap(every, seed=0):
    """10 MiB, which are all replaced in each step."""
    heap = Heap(every, seed)
    for step in range(STEPS):
        heap.allocate(CACHE, 64 * KIB, 160, step, step + 1 if step + 1 < STEPS else None)
    return heap


def test_a_peak_that_sampling_inflates_says_how_low_it_may_be(kit):
    heaps = [heap_json(kit, level_heap(EVERY, seed)) for seed in range(10)]
    assert sum(heap["values"]["peak_space"] - heap["errors"]["peak_space"] > 10 * MIB
               for heap in heaps) >= 3
    assert all(3 * MIB < heap["least_peak"] <= 10 * MIB for heap in heaps)
    for options in (), ("--format", "top", "--metric", "peak_space"):
        assert "sampling inflates it" in report(kit, level_heap(EVERY), *options)
        assert "inflates" not in report(kit, level_heap(1), *options)
        assert "inflates" not in report(kit, Heap(EVERY), *options)
    assert heap_json(kit, level_heap(1))["least_peak"] == 10 * MIB


def test_the_gate_refuses_peaks_that_are_inflated_unequally(kit):
    gate = ["--metric", "peak_space", "--fail-above", "5"]
    assert "same --every" in diff(kit, level_heap(1), level_heap(EVERY), *gate, status=4).stdout
    assert "same --every" not in diff(kit, level_heap(1), level_heap(EVERY), *gate[2:],
                                      status=None).stdout


def test_a_leak_is_told_from_what_only_looks_large(kit):
    heap = Heap(EVERY, seed=1)
    for step in range(STEPS):
        heap.allocate([at("leak", 1)], 32 * KIB, 16, step)
        heap.allocate([at("late_leak", 1)], 32 * KIB, 40 * (step >= 55), step)
        heap.allocate([at("cache", 1)], 32 * KIB, 60 * (step < 40), step)
        heap.allocate([at("slow_cache", 1)], 32 * KIB, 30 * (step < 78), step)
        heap.allocate([at("sawtooth", 1)], MIB, 4, step,
                      None if step >= 80 else step // 20 * 20 + 20)
        heap.allocate([at("phase", 1)], MIB, 4 * (step < 30), step, 60)
        for queue in range(20):
            heap.allocate([at(f"queue{queue}", 1)], 64 * KIB, 16, step,
                          step + 10 if step < 90 else None)
    heap.allocate([at("jump", 1)], 64 * MIB, 1, 90)
    heap.allocate([at("few", 1)], 32 * KIB, 64, 10)
    trends = {name: site["trend"] for name, site in by_function(heap_json(kit, heap)).items()}
    assert {name for name in trends if trends[name] == "growing"} == {"leak", "late_leak"}
    assert [trends[name] for name in ("cache", "phase", "jump", "few")] == [
        "steady", "freed", "", ""]


def test_the_site_is_the_programs_own_line(kit):
    main, heap = at("main", 9), Heap()
    cases = {
        ("a", 1): [at("a", 1), at("xmalloc", 5)],
        ("b", 2): [at("b", 2), at("operator new(unsigned long)", 0)],
        ("c", 3): [at("c", 3), at("getline", 0), at("__getdelim", 0)],  # a static C library
        ("d", 4): [at("d", 4), at("pool_alloc", 7), at("grow_malloc", 8)],
        ("e", 5): [at("e", 5), at("pool_alloc", 7), at("grow_malloc", 8)],
        ("e", 6): [at("e", 6)],
        ("try_calloc", 7): [at("try_calloc", 7)],  # named like a wrapper, but of one caller
        ("f", 8): [at("f", 8, "f.rs"), at("alloc::raw_vec::finish_grow", 0), at("__rust_alloc", 0)],
        ("demo+0x40", 0): [Frame("demo+0x90", 0x90)] * 3 + [Frame("demo+0x40", 0x40)],
    }
    for size, stack in enumerate(cases.values(), 1):
        heap.allocate([main, *stack], size, 1, 0)
    heap.allocate([at("_dl_init", 0, image=LIBC)], 99, 1, 0)
    assert {(site["function"], site["line"]): site["values"]["inuse_space"]
            for site in heap_json(kit, heap)["sites"]} == {
        ("_dl_init", 0): 99, **{place: size for size, place in enumerate(cases, 1)}}


def test_callers_that_part_are_shown_with_their_shares(kit):
    heap = Heap()
    for caller, count in (("get", 70), ("put", 28), ("rare", 2)):
        heap.allocate([at("main", 0), at(caller, 3), Frame("demo+0x90", 0x90), at("wrap", 2),
                       at("node", 1)], KIB, count, 0)
    assert part(report(kit, heap), "Allocated in all") == [
        "100 KiB 100.0% 100 node (server.c:1)", "from wrap (server.c:2)",
        "70% from get (server.c:3) < main", "28% from put (server.c:3) < main"]


def test_what_is_not_seen_is_said(kit):
    heap = server(EVERY, attached=True)
    heap.add_process(101, "gofer", 100, allocator="")
    heap.overhead = 300 * MIB
    text = report(kit, heap)
    assert re.fullmatch(r"2\d\d MiB ±\d+% in about \d+ blocks", fields(text)["Still allocated"])
    assert re.match(r"4\d\d MiB of its growth is in no live block", fields(text)["Difference"])
    assert part(text, "Processes")[1] == "101 - - - - running gofer"
    for output in (text, *(report(kit, heap, "--format", form) for form in ("top", "json"))):
        assert "blocks from before the attach" in output and "process gofer" in output
    forked = server()
    forked.add_process(101, "server", 100, has_earlier_blocks=True)
    assert "Not seen" not in fields(report(kit, forked))
    assert fields(report(kit, Heap(EVERY)))["Still allocated"] == "nothing that was sampled"


def test_what_no_sample_has_hit_is_not_called_absent(kit):
    heap = Heap(1024 * MIB)
    heap.overhead = 100 * MIB
    found = fields(report(kit, heap))
    assert "Difference" not in found
    assert found["At the peak"] == found["Still allocated at the end"] == "nothing that was sampled"


def test_a_terminal_is_not_overrun_and_names_stay_text(kit):
    heap = server(EVERY, attached=True, process="evil\x1b[2J")
    heap.add_process(101, "a\nb\x1b", 100)
    name = "ns::Table<" + "std::pair<int, long>, " * 9 + "int>::insert\x1b(int)"
    heap.allocate([*HANDLE, at(name + " const", 5), at(name, 7, "x\x1b.cc")], 500 * MIB, 1, 0)
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    kit.run("report", heap.save(kit.dir / "in"), "-n", "2", stdout=writer)
    os.write(writer, b"\0")
    data = b""
    while not data.endswith(b"\0"):
        data += os.read(reader, 1 << 16)
    os.close(reader)
    os.close(writer)
    text = data.decode()
    assert max(map(len, text.splitlines()[1:])) <= 80, text
    assert "\x1b" not in text and r"insert\x1b" in text and r"a\x0ab" in text
    assert name.replace("\x1b", r"\x1b") in report(kit, heap, "--full-names")


def test_every_format_has_the_right_units(kit):
    heap = server()
    assert re.search(r"120 MiB +54.5% +120 MiB +54.5% +fill_cache",
                     report(kit, heap, "--format", "top"))
    assert re.search(r" 8000 +64.4% .* parse", report(kit, heap, "--format", "tree", "--metric",
                                                      "alloc_objects"))
    assert re.search(r"100 MiB .* from +handle", report(kit, heap, "--callers", "remember"))
    assert f"main;__libc_start_main;main;fill_cache {120 * MIB}\n" in report(kit, heap, "--format",
                                                                             "folded")
    assert re.search(r"^Error: +±\d\d\.\d MiB in the total, which rests on about 4\d\d samples",
                     report(kit, server(EVERY), "--format", "top"), re.M)
    assert re.search(r"100 +220 MiB +330 MiB +1.34 GiB +335 MiB .* glibc +running +server --key",
                     report(kit, heap, "--format", "processes"))
    for form in ("processes", "json", "html"):
        assert "--key secret" not in report(kit, heap, "--format", form, "--no-args")
    events = json.loads(report(kit, heap, "--format", "trace"))["traceEvents"]
    assert [(event["ts"], event["args"]["bytes"])
            for event in events if "compact" in event["name"]] == [
        (50_000, 0), (2_050_000, 150 * MIB), (2_550_000, 0), (5_000_000, 0)]
    for option, cause in ((["--state", "running"], "no states"), (["--holders"], "no timeline"),
                          (["--from", "6"], "outside the profile")):
        assert cause in kit.run("report", "in", *option, status=1).stderr


def test_sites_with_one_short_name_have_a_counter_each(kit):
    heap = Heap()
    for folder, start, size in ("x", 0x8000, 64 * MIB), ("y", 0x9000, 32 * MIB):
        heap.allocate([*START, Frame("grow", start, 3, 3, f"{folder}/util.c")], size, 2, 1)
    events = json.loads(report(kit, heap, "--format", "trace"))["traceEvents"]
    last = {event["name"]: event["args"]["bytes"] for event in events if "grow" in event["name"]}
    assert last == {"heap: grow (util.c:3)": 128 * MIB, "heap: grow (util.c:3) #2": 64 * MIB}


@pytest.mark.sanitize
def test_filters_and_ranges_take_the_history_along(kit):
    heap = server()
    focused = heap_json(kit, heap, "--focus", "handle", "--ignore", "parse")
    assert [step["held"] for step in focused["steps"]] == [
        LEAKED * i // STEPS for i in range(1, 101)]
    assert {step["highest"] for step in focused["steps"]} == {None}
    assert list(by_function(heap_json(kit, heap, "--thread", "work*"))) == ["parse"]

    report(kit, heap, "--from", "3s", "--to", "4s", "--out", "part.pb.gz")
    cut = json.loads(kit.run("report", "part.pb.gz", "--format", "json").stdout)["heap"]
    values = {name: [site["values"][f"{kind}_space"] for kind in ("alloc", "inuse", "peak")]
              for name, site in by_function(cut).items()}
    assert values == {"remember": [LEAKED // 5, LEAKED * 4 // 5, LEAKED * 4 // 5],
                      "fill_cache": [0, 120 * MIB, 120 * MIB],
                      "parse": [200 * MIB, 10 * MIB, 10 * MIB]}
    assert (cut["peak_ns"], cut["steps"][0]["end_ns"]) == (4 * 10**9, 3 * 10**9)
    assert by_function(cut)["remember"]["trend"] == "growing"
    early = heap_json(kit, heap, "--from", "2.2", "--to", "2.8")
    assert by_function(early)["compact"]["values"]["peak_space"] == 150 * MIB


def test_runs_add_up_with_their_variances_whatever_their_intervals(kit):
    runs = [server(EVERY, seed=1), server(64 * KIB, seed=2, mapped=True), server()]
    parts = [heap_json(kit, run) for run in runs]
    paths = [run.save(kit.dir / f"run{i}") for i, run in enumerate(runs)]
    whole = json.loads(kit.run("report", *reversed(paths), "--format", "json").stdout)["heap"]
    for metric in METRICS:
        assert whole["values"][metric] == sum(one["values"][metric] for one in parts)
        assert whole["errors"][metric] == pytest.approx(
            sum(one["errors"][metric] ** 2 for one in parts) ** 0.5, abs=2)
    assert (whole["steps"], len(whole["processes"])) == ([], 3)
    text = kit.run("report", *reversed(paths)).stdout
    assert "3 runs added up" in text and "every 512 KiB" in text and "the runs' peaks" in text
    assert "no heap over time" in kit.run("report", *paths, "--format", "trace", status=1).stderr


@pytest.mark.parametrize("damage", [
    field(3, varint(99) + bytes(4)), field(3, bytes(3)), field(2, message(1)),
    field(4, message(2**63)), field(1, b""), b"\x12\x7f"],
    ids=["sample", "short change", "earlier step", "huge pid", "head", "cut"])
def test_a_damaged_history_is_refused(kit, damage):
    heap = Heap()
    heap.allocate(LEAK, 8, 1, 0)
    heap.encode()
    heap.heap_field += damage
    assert "its heap over time is malformed" in kit.run("report", heap.save(kit.dir / "in"),
                                                        status=1).stderr


def test_a_history_that_cannot_be_of_the_samples_is_left_out(kit):
    heap = server()
    heap.encode()
    heap.add(CACHE, 1, 1, 1, 1, 1, pid=7)
    assert "the heap over time is left out" in report(kit, heap)
    assert heap_json(kit, heap)["steps"] == []
    huge = server()
    huge.encode()
    huge.heap_field += field(3, b"\0" + varint(2**64 - 1) * 4)
    assert "more than 62 bits" in report(kit, huge) and heap_json(kit, huge)["steps"] == []


def test_the_saved_fixture_still_reads_the_same(kit):
    assert kit.run("report", FIXTURE).stdout == FIXTURE.with_name("heap-1.txt").read_text()
    heap = json.loads(kit.run("report", FIXTURE, "--format", "json").stdout)["heap"]
    parent, child = (process["values"]["inuse_space"] for process in heap["processes"])
    assert (heap["steps"][-1]["held"], child) == (pytest.approx(parent, abs=100), 3 * MIB)


def test_go_tool_pprof_shows_the_same_totals(kit):
    require("go")
    heap = server(EVERY, mapped=True)
    heap.map(CACHE, 3 * MIB, MIB)
    report(kit, heap, "--out", "saved.pb.gz")
    for path in ("saved.pb.gz", FIXTURE):
        metrics = json.loads(kit.run("report", path, "--format", "json").stdout)["metrics"]
        assert [metric["name"] for metric in metrics[:5]] == list(METRICS)
        for metric in metrics:
            top = kit.execute("go", "tool", "pprof", "-top", "-unit=B", "-symbolize=none",
                              f"-sample_index={metric['name']}", path).stdout
            assert int(re.search(r"of (\d+)B? total", top)[1]) == metric["total"], metric
    assert "Type: inuse_space" in kit.execute("go", "tool", "pprof", "-top", "-symbolize=none",
                                              "saved.pb.gz").stdout
    kit.execute("go", "tool", "pprof", "-proto", "-symbolize=none", "-output=again", "saved.pb.gz")
    assert fields(kit.run("report", "again").stdout)["Still allocated"] == fields(
        report(kit, heap))["Still allocated"]


def test_diff_finds_a_new_leak_at_the_programs_own_function(kit):
    old, new = server(EVERY, leak=0), server(EVERY, seed=1)
    result = diff(kit, old, new, "--fail-above", "10", "--html", "diff.html", status=3)
    assert "Failed: remember went from 0 to" in result.stdout
    assert row(result, "fill_cache").endswith("~")
    assert row(diff(kit, old, new, "--metric", "peak_space"), "compact") == (
        "150 MiB 150 MiB 0 +0.0% 0 ~")
    assert row(diff(kit, old, new, "--metric", "mmap_inuse_space"), "TOTAL").startswith("0 0 0")


def test_diff_takes_the_samplings_noise_for_no_change(kit):
    for seed in range(0, 20, 2):
        old, new = server(EVERY, seed=seed), server(EVERY if seed % 4 else 1, seed=seed + 1)
        result = json.loads(diff(kit, old, new, "--format", "json").stdout)
        assert not any(change["is_real"] for change in [result["total"], *result["functions"]])
    assert "with a smaller --every" in diff(kit, server(EVERY), server(EVERY, seed=1),
                                            "--fail-above", "2", status=4).stdout
    diff(kit, server(8 * KIB), server(8 * KIB, seed=1), "--fail-above", "2", status=0)


@pytest.mark.parametrize("every, old, new, status", [
    (1, 0, 0, 0), (1, 0, 1, 3), (1, 100, 111, 3), (1, 100, 109, 0), (1, 5, 0, 0),
    (EVERY, 0, 0, 0), (EVERY, 0, 1000, 3), (EVERY, 1000, 0, 0), (EVERY, 1000, 300, 0),
    (EVERY, 0, 20, 4)])
def test_the_gate_knows_that_to_hold_nothing_is_a_result(kit, every, old, new, status):
    sides = [Heap(every, seed) for seed in (1, 2)]
    for heap, count in zip(sides, (old, new)):
        heap.allocate(CACHE, 10 * MIB, 1, 0, 1)
        heap.allocate(LEAK, 64 * KIB, count, 0)
    diff(kit, *sides, "--fail-above", "10", status=status)


def test_the_gate_does_not_pass_a_run_without_samples(kit):
    diff(kit, server(EVERY), Heap(EVERY), "--fail-above", "10", status=4)


def test_the_gate_refuses_what_may_only_look_smaller(kit):
    lossy = server(leak=50, **{"lost.allocations": 3})
    assert "every block counted but those lost" in report(kit, lossy)
    for new, cause in ((lossy, "has lost allocations"), (server(attached=True), "from its start")):
        assert cause in diff(kit, server(), new, "--fail-above", "10", status=4).stdout
    diff(kit, server(attached=True), server(attached=True), "--fail-above", "10", status=0)
