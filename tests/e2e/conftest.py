import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from browsers import browser_named, quit_browsers
from harness import Kit, long_test, x86_only
from hypervisor import Patience, Theft
from page import PHONE, WIDE, Page
from programs import PROFKIT

# These are about the tools that only x86-64 has, and many of their targets compile only there.
X86_FILES = ("test_dappprof_", "test_dapptrace", "test_dprof_", "test_heap_allocators",
             "test_heap_books", "test_heap_hard", "test_heap_in_", "test_latency_options",
             "test_light", "test_perfcnt", "test_probe", "test_survey_")
THEFT = pytest.StashKey[Theft]()


def pytest_itemcollected(item):
    if item.path.name.startswith(X86_FILES):
        item.add_marker(x86_only)


def pytest_configure():
    """A job in the background ignores these, and would pass that on to all that it starts."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_generate_tests(metafunc):
    """A test of the page runs in each browser at each width; most only do so in a long run."""
    if "page" not in metafunc.fixturenames:
        return
    is_chosen = metafunc.definition.get_closest_marker("every_screen")
    # One worker starts Firefox, not both.
    firefox = [pytest.mark.xdist_group("firefox"), *([] if is_chosen else [long_test])]
    metafunc.parametrize("screen", [
        pytest.param((name, size), id=f"{name}-{size[0]}", marks=marks) for name, size, marks in [
            ("chromium", WIDE, []), ("chromium", PHONE, [long_test]),
            ("firefox", WIDE, firefox), ("firefox", PHONE, firefox)]])


def pytest_sessionfinish():
    quit_browsers()


def pytest_runtest_setup(item):
    if not item.path.name.startswith("test_html"):
        quit_browsers()  # even an idle one takes CPU time from the targets
    if item.get_closest_marker("alone") and hasattr(item.config, "workerinput"):
        pytest.fail("this test must run alone: use scripts/end-to-end instead of -n", pytrace=False)


@pytest.fixture(scope="session")
def patience():
    return Patience(seconds=60)


@pytest.fixture(autouse=True)
def host(request, patience):
    """A failure shows what the hypervisor took meanwhile."""
    if request.node.get_closest_marker("alone"):
        patience.wait_for_calm()
    patience.theft = request.node.stash[THEFT] = Theft()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and THEFT in item.stash:
        report.sections.append(("hypervisor", str(item.stash[THEFT])))


@pytest.fixture(scope="session")
def cache():
    """Holds profkit and the compiled targets where an unprivileged user can run them."""
    with tempfile.TemporaryDirectory(prefix="profkit-test-") as name:
        directory = Path(name)
        directory.chmod(0o755)
        shutil.copy(PROFKIT, directory / "profkit")
        yield directory


@pytest.fixture
def kit(cache):
    directory = Path(tempfile.mkdtemp(dir=cache))
    directory.chmod(0o777)
    result = Kit(cache / "profkit", cache, directory)
    yield result
    result.close()
    shutil.rmtree(directory)


@pytest.fixture
def page(kit, tmp_path_factory, screen):
    name, size = screen
    result = Page(kit, browser_named(name, tmp_path_factory.mktemp), size)
    yield result
    result.assert_quiet()
