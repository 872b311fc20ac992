"""On real servers under load, `sample` divides running time as the kernel's timers do."""
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from function_shares import can_trace_ticks, perf_shares, profile_shares, tick_shares
from harness import long_test, require, require_root
from sampling import in_modes, needs, other_warnings, saved_books
from servers import SERVERS

pytestmark = pytest.mark.alone
SECONDS_OF_STOPS = 20  # for 3,000 stacks or so
TURNS, SECONDS_OF_TURN = 5, 2


@pytest.fixture(scope="module", params=[
    name if name == "postgresql" else pytest.param(name, marks=long_test) for name in SERVERS])
def server(request, cache):
    start, programs = SERVERS[request.param]
    require("perf", *programs)
    require_root()  # perf must see the kernel to know the shares
    with start(cache) as started:
        yield started


def sample_shares(kit, server, seconds, mode):
    saved = kit.dir / "server.pb.gz"
    stderr = kit.run("sample", server.pid, seconds, "-file", "/dev/null", "--save", saved,
                     **needs(mode)).stderr
    assert not other_warnings(stderr)
    books = saved_books(kit, saved)
    assert books["running"] == pytest.approx(books["kernel_cpu"], rel=0.03)
    return profile_shares(saved)


def assert_heaviest_within_5_points(shares, *truths):
    heaviest = dict.fromkeys(function for each in (shares, *truths) for function in list(each)[:10])
    rows = [(shares.get(function, 0), [truth.get(function, 0) for truth in truths], function)
            for function in heaviest]
    for ours, theirs, function in rows:
        print(f"{ours:5.1f}, perf and tick", *(f"{share:5.1f}" for share in theirs), function)
    assert all(all(theirs) for ours, theirs, _ in rows if max(ours, *theirs) > 5)
    assert all(min(theirs) - 5 <= ours <= max(theirs) + 5 for ours, theirs, _ in rows)


def mean(turns):
    total = sum(map(Counter, turns), Counter())
    return {function: share / len(turns) for function, share in total.most_common()}


@long_test
def test_root_gets_the_shares_that_perf_gives(kit, server):
    """They take turns, since of two timers on a thread one counts the other's work at a switch.

    The turns are short, as a server's shares drift by several points.
    """
    ours, perfs = zip(*((sample_shares(kit, server, SECONDS_OF_TURN, "root"),
                         perf_shares(kit.dir, server.processes(), SECONDS_OF_TURN))
                        for _ in range(TURNS)))
    assert_heaviest_within_5_points(mean(ours), mean(perfs))


@in_modes(["no_perf"], among=["user", "no_perf"])
def test_stops_get_the_shares_that_perf_or_the_tick_gives(kit, server, mode):
    """perf's timer is stopped and started at each context switch, which moves a wait's share up or
    down, by the host. Stops do not have that error, so with them the tick's share is right too.
    """
    if not can_trace_ticks():
        pytest.skip("needs the kernel's tracepoints")
    with ThreadPoolExecutor() as pool:
        truths = pool.map(lambda timer: timer(kit.dir, server.processes(), SECONDS_OF_STOPS),
                          [perf_shares, tick_shares])
        assert_heaviest_within_5_points(sample_shares(kit, server, SECONDS_OF_STOPS, mode), *truths)
