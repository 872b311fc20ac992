import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from browser import start_browser
from harness import Kit, require
from page import Page
from programs import PROFKIT


def pytest_configure():
    """A job in the background ignores these, and would pass that on to all that it starts."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("alone") and hasattr(item.config, "workerinput"):
        pytest.fail("this test must run alone: use scripts/end-to-end instead of -n", pytrace=False)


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


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    require("chromium", "chromedriver")
    with start_browser(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(kit, driver):
    result = Page(kit, driver)
    yield result
    result.assert_quiet()
