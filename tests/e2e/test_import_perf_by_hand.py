"""perf.data that is built by hand: other machines, rare orders of records, and damage."""
import json
import os
import shutil
import struct
from pathlib import Path

import pytest

from perf_data import (CPU_CLOCK, DUMMY, GUEST, IN_KERNEL, IN_USER, KERNEL, KERNEL_START,
                       PAGE_FAULTS, Recording, busy_recording, frame, words)

pytestmark = pytest.mark.sanitize

KERNEL_BUILD = "12" * 20


def report(kit, content, *options, status=0):
    saved = content if isinstance(content, bytes) else content.as_file()
    (kit.dir / "perf.data").write_bytes(saved)
    return kit.run("report", "perf.data", *options, status=status, env={"HOME": str(kit.dir)})


def read(kit, content, status=0):
    return json.loads(report(kit, content, "--format", "json", status=status).stdout)


def places(kit, recording):
    """The samples of each thread in each image."""
    result = read(kit, recording)
    return {(sample["labels"]["thread"],
             result["functions"][result["stacks"][sample["stack"]]["function"]]["image"]
             .rpartition("/")[2]): sample["values"][0] for sample in result["samples"]}


def stacks(kit, recording):
    return sorted(report(kit, recording, "--format", "folded").stdout.splitlines())


def test_every_container_gives_the_same_report(kit):
    recording = busy_recording()
    forms = [recording.as_file(), recording.as_pipe(), recording.compressed().as_file()]
    texts = {report(kit, form).stdout for form in forms}
    assert len(texts) == 1
    assert "3 samples: dropped by the kernel" in texts.pop()


def test_a_directory_is_put_in_order_across_its_files(kit):
    first, second, third = Recording(), Recording(), Recording()
    first.name(7, "early", time=1)
    second.sample(7, 0x1000, time=9)
    for _ in range(3):
        second.end_round()
    third.name(7, "late", time=5)
    (kit.dir / "run").mkdir()
    for name, content in [("data", first.as_file()), ("data.0", second.records), ("data.1", b""),
                          ("data.2", third.compressed().records)]:
        (kit.dir / "run" / name).write_bytes(content)
    assert kit.run("report", "run", "--format", "folded").stdout == "late;??? 1\n"

    assert "would replace" in kit.run("report", "run", "--out", "run/data.0", status=2).stderr
    assert (kit.dir / "run/data.0").read_bytes() == second.records
    (kit.dir / "run/data.1").unlink()
    assert "run/data.1: No such file" in kit.run("report", "run", status=1).stderr


def test_a_mapping_that_is_written_after_its_sample(kit):
    recording = Recording()
    recording.name(7, "demo")
    recording.sample(7, 0x1000, time=20)
    recording.end_round()
    recording.map(7, 0x1000, 0x1000, f"{kit.dir}/first", time=10)
    recording.map(7, 0x1000, 0x1000, f"{kit.dir}/second", time=30)
    assert places(kit, recording) == {("demo", "first"): 1}


def test_forks_execs_and_ids_that_are_used_again(kit):
    recording = Recording()
    recording.name(7, "parent")
    recording.map(7, 0x1000, 0x1000, f"{kit.dir}/parent")
    recording.fork(8, 7)
    recording.sample(8, 0x1000)
    recording.name(8, "child", is_exec=True)
    recording.map(8, 0x1000, 0x1000, f"{kit.dir}/child")
    recording.exit(8)
    recording.sample(8, 0x1000)
    recording.name(7, "renamed")
    recording.fork(8, 7)
    for pid in range(100, 1200):
        recording.fork(pid, 7)
        recording.exit(pid)
    recording.sample(8, 0x1000)
    assert places(kit, recording) == {
        ("parent", "parent"): 1, ("child", "child"): 1, ("renamed", "parent"): 1}


def test_a_file_without_a_recorded_build_is_known_by_its_inode_and_age(kit):
    program = Path(shutil.copy(kit.build("report/family.c", "-fno-omit-frame-pointer"), kit.dir))
    symbols = [line.split() for line in kit.execute("nm", program).stdout.splitlines()]
    address = next(int(symbol[0], 16) for symbol in symbols if symbol[-1] == "in_child")

    def stack(**identity):
        recording = Recording()
        recording.map(7, 0x11000, 0x1000, str(program), 0x1000, **identity)
        recording.sample(7, 0x10000 + address)
        return stacks(kit, recording)

    inode = program.stat().st_ino
    assert stack(inode=inode) == [":7;in_child 1"]
    assert stack(inode=inode, generation=1) == [":7;in_child 1"], "as from perf inject --jit"
    assert stack(inode=inode + 1) == [":7;??? 1"]
    os.utime(program, (2**32, 2**32))
    assert stack(inode=inode) == [":7;??? 1"]


def test_generated_code_is_named_by_its_perf_map(kit):
    recording, pid = Recording(), os.getpid()
    recording.name(pid, "node")
    recording.map(pid, 0x1000, 0x1000, "//anon")
    recording.sample(pid, 0x1008, (IN_USER, 0x1008, 0x1020))
    names = Path(f"/tmp/perf-{pid}.map")
    names.write_text("1000 10 inner\n1010 10 outer\n")
    try:
        assert stacks(kit, recording) == ["node;outer;inner 1"]
    finally:
        names.unlink()


def kernel_recording(start):
    recording = Recording(build_ids={"[kernel.kallsyms]": KERNEL_BUILD})
    recording.map_kernel(start)
    recording.map(-1, KERNEL_START + 0x9000, 0x1000, "/lib/modules/my-disk.ko.xz", mode=KERNEL)
    recording.kernel_symbol(0xffffffffc0000000, 64, "bpf_prog_1")
    chain = (IN_KERNEL, start + 0x100, 0xffffffffc0000008, KERNEL_START + 0x9008, start + 0x100)
    recording.sample(0, start + 0x100, chain, mode=KERNEL)
    return recording


def test_another_kernel_is_named_only_from_its_own_list(kit):
    assert stacks(kit, kernel_recording(KERNEL_START)) == ["swapper;???;???;bpf_prog_1;??? 1"]
    assert "not the kernel that runs here" in report(kit, kernel_recording(KERNEL_START)).stdout
    kept = kit.dir / ".debug/.build-id" / KERNEL_BUILD[:2] / KERNEL_BUILD[2:]
    kept.mkdir(parents=True)
    symbols = {0: "_text", 0x40: "_stext", 0x80: "outer", 0x100: "inner", 0x1000: "_etext",
               0x9000: "spin_up\t[my_disk]"}
    (kept / "kallsyms").write_text("".join(f"{KERNEL_START + offset:x} T {name}\n"
                                           for offset, name in symbols.items()))
    assert stacks(kit, kernel_recording(KERNEL_START)) == [
        "swapper;outer;spin_up;bpf_prog_1;inner 1"]
    assert stacks(kit, kernel_recording(KERNEL_START + 0x200000)) == [
        "swapper;outer;???;bpf_prog_1;inner 1"]


def test_stacks_that_cannot_be_whole_say_so(kit):
    recording = Recording(machine="riscv64")
    for pid, name in enumerate(["deep", "junk", "foreign", "guest"], 1):
        recording.name(pid, name)
        recording.map(pid, 0x1000, 0x1000, f"{kit.dir}/gone")
    recording.sample(1, 0x1008, (IN_USER, *[0x1008] * 127))
    recording.sample(2, 0x1008, (IN_USER, 0x1008, 0x1010, 0x5555, 1))
    recording.sample(3, 0x1008, stack=words(0x1010))
    recording.sample(4, 0x1008, mode=GUEST)
    assert stacks(kit, recording) == [
        f"deep;[truncated]{';???' * 127} 1", "foreign;[truncated];??? 1",
        "guest;[guest] 1", "junk;???;??? 1"]
    assert "copied on riscv64 cannot be unwound" in report(kit, recording).stdout


def test_events_become_metrics_with_plain_names(kit):
    recording = Recording([("dummy:u", DUMMY), ("cycles:ppp", 4), ("cycles:k", 4),
                           ("sched:sched_switch", 3), ("faults/period=9/u", PAGE_FAULTS),
                           ("cpu_core/cycles/", 4), ("task-clock", 1), ("cpu-clock", CPU_CLOCK)])
    for event in range(3, 9):
        recording.sample(7, 0x1000, event=event, period=event)
    result = read(kit, recording)
    assert [(metric["name"], metric["total"]) for metric in result["metrics"][1::2]] == [
        ("cycles", 0), ("cycles_k", 3), ("sched_sched_switch", 4), ("faults", 5),
        ("cpu_core_cycles", 6), ("cpu", 7), ("cpu_clock", 8)]
    assert result["default_metric"] == "cycles_k"


def test_losses_count_once(kit):
    recording = Recording([("cpu-clock", CPU_CLOCK), ("page-faults", PAGE_FAULTS)])
    recording.sample(7, 0x1000)
    recording.sample(7, 0x1000, event=99)
    recording.lose(5)
    recording.lose(2)
    recording.add(13, words(7))
    recording.add(5, words(0, 1, 1))
    text = report(kit, recording).stdout
    assert "7 samples: dropped by the kernel" in text
    assert "1 sample: damaged in the file" in text
    assert "throttled" in text


def one_sample(tail=b"", period=1):
    recording = Recording()
    recording.sample(7, 0x1000, period=period)
    recording.records += tail
    return recording


def test_what_comes_before_a_cut_is_reported_and_the_status_tells(kit):
    whole = one_sample().as_file()
    start, size = struct.unpack_from("<2Q", whole, 40)
    killed = whole[:48] + words(0) + whole[56:start + size]
    for content, cause in [(killed, "perf has not ended"),
                           (one_sample(b"\x09").as_pipe(), "cut short"),
                           (one_sample(bytes(8)), "damaged"),
                           (one_sample(frame(81, b"junk!")), "damaged")]:
        result = read(kit, content, status=1)
        assert result["metrics"][0]["total"] == 1
        assert cause in result["warnings"][0]
    assert "after its last sample" in read(kit, whole[:-9])["warnings"][0]


@pytest.mark.parametrize("content, cause", [
    (b"PERFILE2", "header is cut short"),
    (one_sample().as_file()[:120], "header is cut short"),
    (one_sample().as_file()[:270], "before its first sample"),
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (Recording().as_pipe(), "no samples"),
    (one_sample(period=2**63).as_file(), "63 bits"),
    (Recording([("faults", PAGE_FAULTS)] * 33).as_file(), "limit of 32 events"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_names_its_cause(kit, content, cause):
    assert cause in report(kit, content, status=1).stderr


@pytest.mark.parametrize("line", ["dcpiprof", "dcpilist main demo", "dcpistats -set"])
def test_the_dcpi_tools_say_how_to_read_a_recording(kit, line):
    (kit.dir / "perf.data").write_bytes(one_sample().as_file())
    assert "report perf.data --out" in kit.run(*line.split(), "perf.data", status=2).stderr


def test_pieces_without_samples_add_nothing(kit):
    (kit.dir / "idle").write_bytes(Recording().as_pipe())
    (kit.dir / "busy").write_bytes(one_sample().as_file())
    pieces = ["idle", "busy", "idle", "busy", "idle"]
    assert kit.run("report", *pieces, "--format", "folded").stdout == ":7;??? 2\n"
    assert "no samples" in kit.run("report", "idle", "idle", status=1).stderr
    assert "no samples" in kit.run("diff", "busy", "idle", status=1).stderr


def test_the_gate_refuses_a_run_that_lost_samples(kit):
    recording = Recording()
    for _ in range(3000):
        recording.sample(7, 0x1000)
    recording.lose(30)
    (kit.dir / "old").write_bytes(recording.as_file())
    recording.lose(2970)
    (kit.dir / "new").write_bytes(recording.as_file())
    kit.run("report", "new", "--out", "new.pb.gz")
    kit.run("diff", "old", "old", "--fail-above", 10)
    for new in "new", "new.pb.gz":
        assert f"{new} lost 50.0% of its samples" in kit.run(
            "diff", "old", new, "--fail-above", 10, status=4).stdout
    kit.run("diff", "old", "new", "--fail-above", 10, "--allow-failed")
