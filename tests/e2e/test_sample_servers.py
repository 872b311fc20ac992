"""On real servers under load, `sample` divides running time as `perf record` does."""
import pytest

from function_shares import perf_shares, profile_shares
from harness import require, require_root
from sampling import in_every_mode, needs
from servers import SERVERS

pytestmark = pytest.mark.alone
SECONDS = 4


@pytest.fixture(scope="module", params=SERVERS)
def measured_server(request, cache):
    """A server under load, and its shares by perf, which must see the kernel to know them."""
    start, programs = SERVERS[request.param]
    require("perf", *programs)
    require_root()
    with start(cache) as server:
        yield server, perf_shares(cache, server.processes(), SECONDS)


@in_every_mode
def test_the_heaviest_functions_have_the_shares_that_perf_gives(kit, measured_server, mode):
    server, truth = measured_server
    saved = kit.dir / "server.pb.gz"
    kit.run("sample", server.pid, SECONDS, "-file", "/dev/null", "--save", saved, **needs(mode))
    shares = profile_shares(saved)
    heaviest = dict.fromkeys([*list(shares)[:10], *list(truth)[:10]])
    rows = [(shares.get(function, 0), truth.get(function, 0), function) for function in heaviest]
    table = "\n".join(f"{ours:5.1f}, perf {perf:5.1f}  {function}" for ours, perf, function in rows)
    print(table)
    assert max(abs(ours - perf) for ours, perf, _ in rows) <= 5
