"""The browsers that the tests of the page share."""
from browser import start_browser
from firefox import Firefox
from harness import require

KINDS = {"chromium": (start_browser, "chromium", "chromedriver"),
         "firefox": (Firefox, "firefox-esr")}
_running = {}


def browser_named(name, new_directory):
    """Starts it on first use."""
    if name not in _running:
        start, *programs = KINDS[name]
        require(*programs)
        _running[name] = start(new_directory(name))
    return _running[name]


def quit_browsers():
    while _running:
        _running.popitem()[1].quit()
