"""What `doctor` says is what the tools then do."""
import pytest

from sampling import Sampled, in_every_mode, needs

pytestmark = pytest.mark.sanitize


def verdict(output, what):
    return next(line.strip() for line in output.splitlines() if line[9:].startswith(what))


@in_every_mode
def test_it_names_the_source_that_sample_uses(kit, mode):
    line = verdict(kit.run("doctor", **needs(mode)).stdout, "sample, dprof and dcpid on a command")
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
    assert verdict(output, "dappprof and perfcnt on a command").startswith("no")
    assert verdict(output, "sample, dprof and dcpid on a command").startswith("partly")


def test_it_fails_when_nothing_works(kit):
    output = kit.run("doctor", deny=["ptrace", "perf_event_open"], status=1).stdout
    assert "yes" not in output.split("What works:")[1]
