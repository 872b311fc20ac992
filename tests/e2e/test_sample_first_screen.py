"""What `sample` prints as it ends must name the cause."""
import re

import pytest

from harness import require
from sampling import Sampled
from servers import SERVERS, postgresql


def part(screen, title):
    """The lines below that title."""
    return re.search(rf"^{title}.*\n((?: .*\n)*)", screen, re.M)[1]


@pytest.mark.sanitize
def test_a_cpp_program_is_shown_by_its_own_functions(kit):
    screen = Sampled(kit, "--", kit.build("sample/catalogue.cc"), 0.6).stderr
    running = part(screen, "Running")
    assert re.search(r"^ +[\d.]+% +\d+  .* mostly from .*rebuild_index", running, re.M), screen
    assert re.search(r"Heaviest path:\n.*main > shop::serve[^\0]*rebuild_index", running), screen
    assert all(len(line) <= 100 for line in running.splitlines())
    assert re.search(r"\(in libc.so.6\)  mostly from shop::look_up\(\)", part(screen, "Blocked"))
    assert "await_orders" not in part(screen, "Blocked")
    assert "mostly from shop::await_orders()" in part(screen, "Idle or stuck, 40 threads")
    assert re.match(r"Contention: .* shop::guard\. .* held in .*rebuild_index", screen), screen


@pytest.mark.parametrize("flags", [(), ("-g0",)])
def test_a_cpp_namespace_is_not_taken_for_rusts_library(kit, flags):
    screen = Sampled(kit, "--", kit.build("sample/core_namespace.cc", *flags)).stderr
    assert re.search(r"Heaviest path:\n[^\0]*core::sort_all", part(screen, "Running")), screen


def test_the_parts_have_the_samples_of_their_states(kit):
    """The threads share one CPU, so each waits for it."""
    run = Sampled(kit, "--", "taskset", "-c", 0, kit.build("sample/catalogue.cc"), 0.3)
    shown = dict(re.findall(r"^(\w+).*, (\d+) samples?:", run.stderr, re.M))
    assert int(shown["Running"]) == run.only("running").count()
    assert int(shown["Waiting"]) == run.only("runnable").count()
    assert int(shown["Blocked"]) + int(shown["Idle"]) == run.only("blocked").count()


def test_a_program_that_only_sleeps_is_blocked(kit):
    target = kit.spawn(kit.build("sample/threads.c"), "idle", 60)
    assert target.stdout.readline().startswith("ready")
    assert "mostly from main" in part(Sampled(kit, target.pid, 0.2).stderr, "Blocked")


def test_advice_on_names_is_a_share_of_the_running_time(kit):
    """Forty idle threads would make it a fortieth."""
    run = Sampled(kit, "--", kit.build("sample/catalogue.cc", "-s", "-static"), 0.3, mode="user")
    share = re.search(r"^No names in catalogue for ([\d.]+)% of the running time", run.stderr, re.M)
    assert float(share[1]) > 50


@pytest.mark.alone
def test_postgresql_with_contended_rows_shows_the_row_lock(kit):
    require(*SERVERS["postgresql"][1])
    with postgresql(kit.dir, is_contended=True) as server:
        screen = Sampled(kit, server.pid, 1, mode="user").stderr
    assert re.search(r"Heaviest path:[^\0]*LockAcquire", part(screen, "Blocked")), screen
