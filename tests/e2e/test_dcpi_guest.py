"""dcpid on a whole machine and its cgroups, in one boot of a guest.

The daemon has only the capabilities that its systemd unit gives it.
"""
import os
import re

import pytest

import guest
from dcpi_support import books, by_procedure, parse_dcpicat, parse_dcpiprof, parse_status
from programs import ROOT, compile_program

UNIT = (ROOT / "packaging/dcpid.service").read_text()
CAPABILITIES = re.findall(r"CAP_(\w+)", re.search("CapabilityBoundingSet=.*", UNIT)[0])
CONFINED = "/usr/local/bin/setpriv --no-new-privs --bounding-set -all" + "".join(
    f",+{name.lower()}" for name in CAPABILITIES)
PRELUDE = f"CONFINED='{CONFINED}'" + """
start() {
    export DCPIDB=/work/$1
    shift
    $CONFINED profkit dcpid "$@" $DCPIDB &
    until profkit dcpictl status >/dev/null 2>&1; do kill -0 $!; sleep 0.05; done
}
finish() {
    profkit dcpiquit
    cp -r $DCPIDB /out/
}
in_cgroup() {
    mkdir -p /sys/fs/cgroup/$1
    sh -c 'echo $$ >/sys/fs/cgroup/$0/cgroup.procs; exec "$@"' "$@"
}
"""
STEPS = {
    "machine": """
        insmod /lib/brd.ko rd_size=8192
        mv /usr/local/bin/deleted .
        as_user ./deleted 1000 & early=$!
        until [ "$(cat /proc/$early/comm)" = deleted ]; do sleep 0.01; done
        rm deleted
        start machine --readable-by all
        in_cgroup web/one shares 0.4
        kill $early
        for i in 1 2 3 4 5 6; do dd if=/dev/zero of=/dev/ram0 bs=1M count=8 oflag=direct; done
        profkit dcpid --duration 1 --cgroup /web /work/inactive 2>/out/inactive || true
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        echo 50 | in_cgroup brief faults
        rmdir /sys/fs/cgroup/brief
        profkit dcpilabel short sh -c 'for i in $(seq 30); do faults </dev/null; done'
        profkit dcpilabel first shares 0.2 & profkit dcpilabel second other 0.2; wait $!
    """,
    "stranger": """
        export DCPIDB=/work/machine
        for request in 'dcpictl quit' dcpiflush dcpiepoch 'dcpilabel x true'; do
            as_other profkit $request || echo refused
        done
        chmod 666 $DCPIDB/.control
        as_other profkit dcpiquit || echo refused
        finish
    """,
    "user": "as_user profkit dcpid /work/forbidden",
    "cgroup": """
        mkdir /sys/fs/cgroup/inside
        other 1000 & outside=$!
        start cgroup --cgroup /inside --event cpu_clock --event page-faults:1
        in_cgroup inside/below shares 0.3
        echo 700 | in_cgroup inside faults
        echo 11 | faults
        kill $outside
        finish
        grep usage_usec /sys/fs/cgroup/inside/cpu.stat
    """,
    "stacks": """
        start stacks --stacks --event cpu_clock:4000000
        shares 0.2
        echo 20000 | faults
        finish
    """,
    "full": """
        mkdir small
        mount -t tmpfs -o size=512k tmpfs small
        start small/full --event page-faults:1
        echo 10 | faults
        profkit dcpiflush
        cat /dev/zero >small/filler || true
        echo 200 | faults
        profkit dcpiepoch || echo failed
        echo 3000 | faults
        cp -r $DCPIDB /out/while-full
        profkit dcpictl status >/out/status
        rm small/filler
        finish
    """,
    "hotplug": """
        start hotplug --event page-faults:1
        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 1 >/sys/devices/system/cpu/cpu1/online
        until profkit dcpiflush && profkit dcpiprof -i | grep -q 'came or went'; do sleep 0.5; done
        echo 90 | taskset 2 faults
        finish
    """,
    "lxcfs": """
        echo 0 >online
        mount --bind online /sys/devices/system/cpu/online
        head -1 /proc/stat
        start lxcfs --no-lines
        head -1 /proc/stat
        taskset 2 shares 0.5
        head -1 /proc/stat
        finish
        head -1 /proc/stat
        echo 0 >/sys/devices/system/cpu/cpu1/online
        profkit dcpid --duration 0.1 offline
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        as_user profkit sample --source perf -file /dev/null -- true
    """,
}

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module")
def results(cache, tmp_path_factory):
    programs = [compile_program(cache, "dcpi/shares.c"), compile_program(cache, "dcpi/faults.c"),
                compile_program(cache, "dcpi/shares.c", "-O1", name="other"),
                compile_program(cache, "dcpi/shares.c", "-Os", name="deleted"), "setpriv"]
    return guest.run(tmp_path_factory.mktemp("guest"),
                     {name: PRELUDE + script for name, script in STEPS.items()}, programs)


@pytest.fixture
def dcpiprof(kit, results):
    return lambda database, *options: kit.run("dcpiprof", "-db", results.files / database, "-epoch",
                                              "all", *options).stdout


def images(report):
    return {os.path.basename(row.image): row.samples for row in parse_dcpiprof(report)}


def test_the_whole_machine(results, dcpiprof):
    results["machine"].check()
    seen = images(dcpiprof("machine", "-i"))
    assert all(seen[name] for name in ("shares", "other", "[kernel]")), seen
    assert seen["[brd]"] and seen.get("[unknown]", 0) < sum(seen.values()) / 100
    assert parse_dcpiprof(dcpiprof("machine", "brd"))[0].procedure.startswith("brd_")
    kernel = by_procedure(dcpiprof("machine", "kernel"))
    assert len(kernel) > 50 and not any("idle" in name or "halt" in name for name in [*kernel][-3:])
    assert "half" in by_procedure(dcpiprof("machine", "--process", "deleted", "deleted"))


def test_short_processes_have_images(dcpiprof):
    seen = images(dcpiprof("machine", "-i", "-label", "short"))
    assert seen["ld-linux-x86-64.so.2"] and seen.get("[unknown]", 0) <= sum(seen.values()) / 100


def test_samples_carry_their_cgroup(dcpiprof):
    for cgroup in ("/web", "web/one", "/sys/fs/cgroup/web/"):
        seen = images(dcpiprof("machine", "-i", "--cgroup", cgroup))
        assert seen["shares"] and "other" not in seen
    assert "shares" not in images(dcpiprof("machine", "-i", "--cgroup", "/brief"))


def test_labels_separate_two_runs(kit, results, dcpiprof):
    for label, program in (("first", "shares"), ("second", "other")):
        assert images(dcpiprof("machine", "-i", "-label", label)).keys() & {
            "shares", "other"} == {program}
    profiles = parse_dcpicat(kit.run("dcpicat", *results.files.glob("machine/*/*/*.gz")).stdout)
    assert {(profile["platform"], profile.get("label")) for profile in profiles} == {
        ("guest", label) for label in (None, "short", "first", "second")}


def test_another_user_cannot_control_it(results):
    step = results["stranger"].check()
    assert step.stdout == "refused\n" * 5 and step.stderr.count("own user and root") == 5


def test_an_ordinary_user_is_told_what_to_do(results):
    message = results["user"].check(1).stderr
    assert re.search("perf_event_paranoid is 3.*root.*--pid", message, re.S)


def test_a_cgroup_sees_only_its_own(results, dcpiprof):
    results["cgroup"].check()
    assert "cgroup.subtree_control" in (results.files / "inactive").read_text()
    seen = images(dcpiprof("cgroup", "-i"))
    assert seen["shares"] and "other" not in seen
    assert by_procedure(dcpiprof("cgroup", "-s", "page-faults"))["touch"].samples == 700


def test_stacks_cross_into_the_kernel(kit, results):
    results["stacks"].check()
    folded = kit.run("report", results.files / "stacks", "--format", "folded").stdout
    assert re.search(r";_start;.*;main;work;half \d", folded)
    assert re.search(r";main;.*madvise;.*do_syscall_64;.*do_madvise", folded)


def test_a_full_disk_loses_nothing(results, dcpiprof):
    assert "failed" in results["full"].check().stdout
    status = parse_status((results.files / "status").read_text())
    assert "No space left" in status["write_error"] and status["files_waiting"]
    assert [by_procedure(dcpiprof(name))["touch"].samples for name in ("while-full", "full")] == [
        10, 3210]


def test_a_cpu_that_comes_back_is_sampled_again(results, dcpiprof):
    results["hotplug"].check()
    assert by_procedure(dcpiprof("hotplug"))["touch"].samples == 90
    assert "came or went" not in dcpiprof("machine") + dcpiprof("cgroup")


# An emulated timer drops samples whenever the host is busy, so only the kernel's side is exact.
def test_the_books_of_a_cgroup(kit, results):
    used = int(results["cgroup"].check().stdout.split()[-1]) / 1e6
    running, kernel = books(kit, results.files / "cgroup")
    assert kernel == pytest.approx(used, rel=0.01) and 0 < running < 1.1 * used


def test_the_books_of_a_machine_with_a_false_list_of_cpus(kit, results, dcpiprof):
    lines = re.findall(r"^cpu .*", results["lxcfs"].check().stdout, re.M)
    before, began, ended, after = (
        sum(int(line.split()[field]) for field in (1, 2, 3, 6, 7)) for line in lines)
    assert images(dcpiprof("lxcfs", "-i"))["shares"]
    running, kernel = books(kit, results.files / "lxcfs")
    assert ended - began <= round(100 * kernel) <= after - before and running > 0
