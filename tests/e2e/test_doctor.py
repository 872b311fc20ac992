"""What `doctor` says is what the tools then do."""
import os

import pytest

import fake_machine
from harness import IS_X86
from sampling import Sampled, in_every_mode, needs

pytestmark = pytest.mark.sanitize
SAMPLERS = "sample, dprof and dcpid" if IS_X86 else "sample and dcpid"


def verdict(output, what):
    return next(line.strip() for line in output.splitlines() if line[9:].startswith(what))


@in_every_mode
def test_it_names_the_source_that_sample_uses(kit, mode):
    line = verdict(kit.run("doctor", **needs(mode)).stdout, f"{SAMPLERS} on a command")
    run = Sampled(kit, "--", kit.build("sample/phases.c"), 0.2, mode=mode)
    assert line.startswith("yes")
    assert f"with {run.header('Sample Source').split()[0].strip(',;')}" in line
    assert ("without kernel frames" in line) == ("(in [kernel])" not in run.report)


def test_it_gives_the_setting_to_change(kit):
    output = kit.run("doctor", **needs("user")).stdout
    assert verdict(output, "perf samples of the whole machine").startswith("no")
    assert "sudo sysctl kernel.perf_event_paranoid=0" in output


def test_it_names_a_filter(kit):
    output = kit.run("doctor", deny=["ptrace"], **needs("root")).stdout
    assert verdict(output, "ptrace a launched command").endswith("a seccomp filter denies ptrace")
    for tools in ("dappprof and perfcnt", "dapptrace", "heap and dprof --heap") if IS_X86 else ():
        assert verdict(output, f"{tools} on a command").startswith("no")
    assert verdict(output, f"{SAMPLERS} on a command").startswith("partly")


def test_it_fails_when_nothing_works(kit):
    output = kit.run("doctor", deny=["ptrace", "perf_event_open"], status=1).stdout
    assert "yes" not in output.split("What works:")[1]


def test_gvisor_needs_stops_and_has_coarse_times(kit):
    output = kit.run("doctor", env=fake_machine.gvisor(kit)).stdout
    assert verdict(output, "perf samples of your processes").endswith("has no perf events")
    for target in ("a command", "a running process"):
        line = verdict(output, f"{SAMPLERS} on {target}")
        assert line.startswith("partly") and "with ptrace" in line
        assert "waiting threads need stops" in line and "times are coarse" in line


def test_it_tells_what_a_denied_pidfd_getfd_costs(kit):
    what = "read the options of a target's sockets"
    assert verdict(kit.run("doctor", **needs("root")).stdout, what).startswith("yes")
    output = kit.run("doctor", deny=["pidfd_getfd"]).stdout
    assert verdict(output, what).startswith("no") and "socket's time-out" in verdict(output, what)
    assert verdict(output, f"{SAMPLERS} on a command").startswith("yes")


def test_it_sees_through_a_false_list_of_cpus(kit):
    fake_machine.later_cpu()
    output = kit.run("doctor", env=fake_machine.lxcfs(kit), **needs("root")).stdout
    assert verdict(output, "perf on every CPU").endswith(
        f": {os.cpu_count()}, found by trying; the online list has 1")


@pytest.mark.parametrize("descriptors", [65536, 1048576])
def test_it_knows_how_many_threads_perf_can_take_on_128_cpus(kit, descriptors):
    options = {"env": fake_machine.many_cpus(kit, 128, descriptors), **needs("root")}
    output = kit.run("doctor", **options).stdout
    assert verdict(output, "perf on every CPU").endswith(": 128")
    line = verdict(output, "attach with perf")
    assert ("ulimit" in line) == (descriptors == 65536)
    most = int(line.partition("up to ")[2].split()[0])
    for threads, source in ((most, "perf"), (most + 1, "ptrace")):
        target = kit.spawn(kit.build("sample/threads.c"), "idle", 600, threads - 1)
        target.stdout.readline()
        assert Sampled(kit, target.pid, 0.05, **options).header("Sample Source").startswith(source)


def test_it_tries_each_kind_of_core(kit):
    output = kit.run("doctor", env=fake_machine.hybrid(kit), **needs("root")).stdout
    for what in ("counters of cpu_core (1 CPU)", "counters of cpu_atom", "hardware events in"):
        assert verdict(output, what).startswith("yes")
