"""On real servers under load, `sample` divides running time as `perf record` does."""
import pytest

from function_shares import perf_shares, profile_shares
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
    """The two run together, as a server's shares drift by several points from run to run."""
    saved = kit.dir / "server.pb.gz"
    sample = kit.start("sample", server.pid, SECONDS[mode], "-file", "/dev/null", "--save", saved,
                       **needs(mode))
    truth = perf_shares(kit.dir, server.processes(), SECONDS[mode])
    assert "Warning" not in sample.communicate(timeout=60)[1] and sample.returncode == 0
    books = saved_books(kit, saved)
    assert books["running"] == pytest.approx(books["kernel_cpu"], rel=0.03)
    shares = profile_shares(saved)
    heaviest = dict.fromkeys([*list(shares)[:10], *list(truth)[:10]])
    rows = [(shares.get(function, 0), truth.get(function, 0), function) for function in heaviest]
    table = "\n".join(f"{ours:5.1f}, perf {perf:5.1f}  {function}" for ours, perf, function in rows)
    print(table)
    assert max(abs(ours - perf) for ours, perf, _ in rows) <= 5
