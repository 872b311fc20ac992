"""dcpid sets the time that its samples stand for against the kernel's own count."""
import re
import time
from pathlib import Path

import pytest

from dcpi_support import EVERY_FAULT, Daemon, books
from harness import require
from hypervisor import Theft
from sampling import needs, shell_times
from servers import SERVERS

WARNING = "CPU time than the kernel counted"


def first_paragraph(kit, *command):
    return kit.run(*command).stdout.split("\n\n")[0]


@pytest.mark.sanitize
def test_they_add_up_over_flushes_and_epochs(kit):
    twice = f"{kit.build('dcpi/shares.c')} 1; {kit.build('dcpi/shares.c')} 1; times"
    truth = shell_times(kit.run("dcpid", "--event", "cpu_clock", "--flush-every", 0.1,
                                "--epoch-every", 0.5, "db", "--", "bash", "-c", twice,
                                **needs("root")).stdout)
    running, kernel = books(kit, "db", "-epoch", "all")
    assert kernel == pytest.approx(truth, rel=0.03) and running == pytest.approx(truth, rel=0.05)
    assert books(kit, "db", "-epoch", "latest")[1] < 0.7
    for command in (("dcpiprof", "-db"), ("report", "--format", "text")):
        assert re.search(r"^CPU Time.* [\d.]+ s in the samples; the kernel counted [\d.]+ s$",
                         first_paragraph(kit, *command, "db", "-epoch", "all"), re.M)


@pytest.mark.parametrize("script", ["read go; {}", "read go; ({} &) | cat"],
                         ids=["child", "orphan"])
def test_they_cover_a_process_to_its_end(kit, script):
    timed = f"bash -c '{kit.build('dcpi/shares.c')} 1; times'"
    target = kit.spawn("sh", "-c", script.format(timed))
    daemon = Daemon(kit, "--event", "cpu_clock", "--pid", target.pid, **needs("root"))
    truth = shell_times(target.communicate("go\n")[0])
    assert daemon.process.wait(30) == 0
    assert books(kit, "db") == pytest.approx((truth, truth), rel=0.05)


def test_time_without_samples_is_warned_of_above_the_table(kit):
    kit.run("dcpid", "--event", "cpu_clock:400000000", "db", "--", "sh", "-c",
            f"{kit.build('dcpi/shares.c')} 0.9; "
            f"for i in 1 2 3 4 5 6; do {kit.build('dcpi/shares.c')} 0.3; done", **needs("root"))
    assert WARNING in first_paragraph(kit, "dcpiprof", "-db", "db")


def test_other_events_have_no_books(kit):
    kit.run("dcpid", *EVERY_FAULT, "db", "--", "true", **needs("root"))
    assert "CPU Time" not in first_paragraph(kit, "dcpiprof", "-db", "db")


def cpu_seconds(server):
    return sum(int(path.read_text().split()[0]) for pid in server.processes()
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


@pytest.mark.alone
@pytest.mark.parametrize("mode", ["root", "user"])
def test_no_time_of_a_busy_server_goes_missing(kit, mode):
    start, programs = SERVERS["postgresql"]
    require(*programs)
    with start(kit.dir) as server:
        daemon = Daemon(kit, "--event", "cpu_clock", "--no-lines", "--pid", server.pid,
                        **needs(mode))
        daemon.control("flush")  # the first reads the symbols, and takes long
        before, theft = cpu_seconds(server), Theft()
        epoch = daemon.control("epoch").stdout.strip()
        began = cpu_seconds(server)
        time.sleep(2)
        at_least = cpu_seconds(server) - began
        daemon.control("epoch")
        at_most, stolen = cpu_seconds(server) - before, theft.seconds()
        daemon.quit()
    running, kernel = books(kit, "db", "-epoch", epoch)
    report = kit.run("dcpiprof", "-db", "db", "-epoch", epoch).stdout
    assert 0.97 * at_least < kernel < 1.03 * at_most
    assert (WARNING in report.split("\n\n")[0]) == (abs(running - kernel) > 0.03 * kernel)
    period = int(re.search(r"period (\d+) ns", report)[1]) / 1e9
    lost = {cause: period * int(count)
            for count, cause in re.findall(r"Lost: (\d+) samples \((.*)\)", report)}
    # perf's clock counts stolen time, and a CPU clock does not.
    assert 0.97 * kernel < running + sum(lost.values()) < 1.03 * kernel + stolen
    assert any("in the kernel" in cause for cause in lost) == (mode == "user")
