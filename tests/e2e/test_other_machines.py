"""The samplers on machines that are unlike this one, whose answers are faked."""
import re

import pytest

import fake_machine
from dcpi_support import by_procedure
from histogram import profile
from sampling import Sampled, needs, owner

pytestmark = pytest.mark.sanitize
FUNCTIONS = ("half", "third", "fifth")
MILLISECONDS = 500
with_perf = pytest.mark.parametrize("mode", ["root", "user"])


def busy(kit, cpu=None):
    """A command that spends MILLISECONDS of CPU time in FUNCTIONS, by its own clock."""
    pinned = () if cpu is None else ("taskset", "-c", cpu)
    return (*pinned, kit.build("dcpi/shares.c"), MILLISECONDS / 1000)


def dcpiprof(kit, *arguments, **options):
    kit.run("dcpid", "db", *arguments, **options)
    return kit.run("dcpiprof", "-db", "db").stdout


def in_functions(report):
    return sum(row.samples for name, row in by_procedure(report).items() if name in FUNCTIONS)


def is_all_of_it(milliseconds):
    return milliseconds == pytest.approx(MILLISECONDS, rel=0.2)


@with_perf
def test_a_cpu_that_the_online_list_omits_is_sampled(kit, mode):
    command = ("--", *busy(kit, fake_machine.later_cpu()))
    options = {"env": fake_machine.lxcfs(kit), **needs(mode)}
    run = Sampled(kit, "--cpu", *command, **options)
    assert run.header("Sample Source").startswith("perf")
    assert is_all_of_it(sum(run.count(name) for name in FUNCTIONS))
    assert is_all_of_it(profile(kit, "-ms", 1, *command, **options).in_user_code)
    assert is_all_of_it(in_functions(dcpiprof(kit, "--event", "cpu_clock", *command, **options)))


def many_threads(kit, count, mode="root"):
    """All but two of them wait for a lock."""
    target = kit.spawn(kit.build("sample/threads.c"), "mixed", 600, count - 2, **owner(mode))
    target.stdout.readline()
    return target.pid


@with_perf
def test_hundreds_of_threads_on_128_cpus_are_sampled_with_perf(kit, mode):
    pid = many_threads(kit, 300, mode)
    options = {"env": fake_machine.many_cpus(kit, 128, descriptors=524288), **needs(mode)}
    run = Sampled(kit, pid, 0.5, **options)
    assert run.header("Sample Source").startswith("perf")
    assert run.report.count(" Thread_") >= 300
    assert run.count("wait_for_lock") == pytest.approx(298 * 500, rel=0.05)
    assert run.count("work_now_and_then", "work")
    assert profile(kit, "--source", "perf", "-p", pid, "--duration", 0.5, **options).samples
    assert by_procedure(dcpiprof(kit, "--source", "perf", "--pid", pid, "--duration", 0.5,
                                 **options))


def test_the_advice_for_too_many_threads_works(kit):
    def attach(pid, descriptors, status):
        return kit.run("sample", pid, 0.05, "--source", "perf", status=status, **needs("root"),
                       env=fake_machine.many_cpus(kit, 128, descriptors)).stderr

    pid = many_threads(kit, 300)
    attach(pid, int(re.search(r"ulimit -n (\d+)", attach(pid, 65536, 1))[1]), 0)
    refusal = attach(many_threads(kit, 600), 1048576, 1)
    assert "kernel memory" in refusal and "ulimit" not in refusal


@pytest.mark.parametrize("event", ["r01c2", "instructions"])
@pytest.mark.parametrize("core", ["large", "small"])
def test_events_are_counted_on_each_kind_of_core(kit, event, core):
    command = ("--", *busy(kit, 0 if core == "large" else fake_machine.later_cpu()))
    options = {"env": fake_machine.hybrid(kit), **needs("root")}
    report = dcpiprof(kit, "--event", f"{event}:1000000", *command, **options)
    assert is_all_of_it(in_functions(report)) and "cores differ" not in report
    histogram = profile(kit, "-cntr", event, "-ovfl", 1000000, *command, **options)
    period = int(re.search(rf"every (\d+) {event}", histogram.text)[1])
    assert is_all_of_it(histogram.in_user_code * period / 1e6)


def test_an_event_that_small_cores_lack_is_counted_on_the_others_with_a_warning(kit):
    # The program is loaded on a small core, so its mappings must be heard of there.
    script = "taskset -c {} {} {} & sleep 0.1; taskset -p 1 $!; wait".format(
        fake_machine.later_cpu(), *busy(kit))
    options = {"env": fake_machine.hybrid(kit), **needs("root")}
    report = dcpiprof(kit, "--event", "dmiss:1000000", "--", "sh", "-c", script, **options)
    assert in_functions(report) > MILLISECONDS / 2 and "cores differ" in report
    histogram = profile(kit, "-cntr", "L1-dcache-load-misses", "-ovfl", 1000000, "--",
                        *busy(kit, 0), **options)
    assert is_all_of_it(histogram.in_user_code) and "cores differ" in histogram.text


def test_a_guest_is_never_named_from_the_host(kit):
    command = ("--", *busy(kit))
    options = {"env": fake_machine.kvm_host(kit), **needs("root")}
    run = Sampled(kit, "--cpu", *command, **options)
    assert is_all_of_it(sum(run.whole(name, "[guest]") for name in FUNCTIONS))
    histogram = profile(kit, "-ms", 1, "--save", "data.pb.gz", *command, **options)
    assert not histogram.rows and "[guest]" in kit.run("dcpiprof", "data.pb.gz").stdout
    for stacks in ((), ("--stacks",)):
        report = dcpiprof(kit, "--event", "cpu_clock", *stacks, *command, **options)
        assert is_all_of_it(by_procedure(report)["[guest]"].samples) and not in_functions(report)
