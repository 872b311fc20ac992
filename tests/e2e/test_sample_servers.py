"""On real servers under load, `sample` divides running time as the kernel's timers do."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from function_shares import can_trace_ticks, perf_shares, profile_shares, tick_shares
from harness import long_test, require, require_root
from sampling import in_every_mode, needs, saved_books
from servers import SERVERS

pytestmark = pytest.mark.alone
SECONDS = {"root": 8, "user": 20, "no_perf": 20}  # for 3,000 stacks or so


@pytest.fixture(scope="module", params=[
    name if name == "postgresql" else pytest.param(name, marks=long_test) for name in SERVERS])
def server(request, cache):
    start, programs = SERVERS[request.param]
    require("perf", *programs)
    require_root()  # perf must see the kernel to know the shares
    with start(cache) as started:
        yield started


@in_every_mode
def test_the_heaviest_functions_have_the_shares_that_perf_gives(kit, server, mode):
    """They run together, as a server's shares drift by several points from run to run.

    perf's timer is stopped and started at each context switch, which moves a wait's share up or
    down, by the host. Stops do not have that error, so with them the tick's share is right too.
    """
    if mode != "root" and not can_trace_ticks():
        pytest.skip("needs the kernel's tracepoints")
    timers = [perf_shares] if mode == "root" else [perf_shares, tick_shares]
    saved = kit.dir / "server.pb.gz"
    sample = kit.start("sample", server.pid, SECONDS[mode], "-file", "/dev/null", "--save", saved,
                       **needs(mode))
    with ThreadPoolExecutor() as pool:
        truths = list(pool.map(lambda timer: timer(kit.dir, server.processes(), SECONDS[mode]),
                               timers))
    assert "Warning" not in sample.communicate(timeout=60)[1] and sample.returncode == 0
    books = saved_books(kit, saved)
    assert books["running"] == pytest.approx(books["kernel_cpu"], rel=0.03)
    shares = profile_shares(saved)
    heaviest = dict.fromkeys(function for each in (shares, *truths) for function in list(each)[:10])
    rows = [(shares.get(function, 0), [truth.get(function, 0) for truth in truths], function)
            for function in heaviest]
    for ours, theirs, function in rows:
        print(f"{ours:5.1f}, perf and tick", *(f"{share:5.1f}" for share in theirs), function)
    assert all(all(theirs) for ours, theirs, _ in rows if max(ours, *theirs) > 5)
    assert all(min(theirs) - 5 <= ours <= max(theirs) + 5 for ours, theirs, _ in rows)
