"""debuginfod: elfutils' own server on loopback, and ports there that refuse or stay silent."""
import os
import pty
import shutil
import signal
import socket
import time
import urllib.request

import pytest

from harness import require, wait_until
from naming import CHAIN, Named, build_id, chain, nameless_chain, sample, split_off_debug_file


@pytest.fixture
def listener():
    """A port on loopback that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def debuginfod_settings(kit, port, **more):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(kit.dir / "downloads"), **more}


def serve(kit, directory):
    """Starts elfutils' server, and returns it and its port once it has scanned the files."""
    require("debuginfod")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    with (kit.dir / "server.log").open("w") as log:
        server = kit.spawn("debuginfod", "-p", port, "-d", ":memory:", "-c", 1, "-F", directory,
                           stdout=log, stderr=log)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    urls = [f"http://127.0.0.1:{port}/buildid/{build_id(kit, path)}/debuginfo"
            for path in directory.iterdir()]

    def has_scanned():
        assert server.poll() is None, (kit.dir / "server.log").read_text()
        try:
            return all(opener.open(url).read() for url in urls)
        except OSError:
            return False

    wait_until(has_scanned, "debuginfod to scan its files")
    return server, port


def test_debuginfod_supplies_the_debug_file_and_the_shared_one(kit):
    require("dwz")
    program, served = chain(kit), kit.dir / "served"
    served.mkdir()
    shutil.copy(program, kit.dir / "twin")
    kit.execute("dwz", "-m", served / "shared.debug", "-M", "/nonexistent/shared", "chain", "twin")
    split_off_debug_file(kit, program, served / "chain.debug")
    server, port = serve(kit, served)
    settings = debuginfod_settings(kit, port)
    assert nameless_chain(kit) in sample(kit, program).names("chain")
    assert CHAIN in sample(kit, program, env=settings).places("chain")

    server.kill()
    server.wait()
    assert CHAIN in sample(kit, program, env=settings).places("chain"), "from the cache"


def test_a_silent_server_is_given_up_once(kit, listener):
    program = chain(kit, "-s")
    settings = debuginfod_settings(kit, listener.getsockname()[1], DEBUGINFOD_TIMEOUT="1")
    started = time.monotonic()
    report = sample(kit, "sh", "-c", f"{program}; sleep 0.05", env=settings)
    assert time.monotonic() - started < 30
    assert nameless_chain(kit) in report.names("chain")
    assert any("debuginfod sent nothing for 1 s" in warning for warning in report.warnings)
    listener.accept()[0].close()
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_the_wait_for_a_server_shows_progress_and_ctrl_c_ends_it(kit, listener):
    terminal, slave = pty.openpty()
    settings = debuginfod_settings(kit, listener.getsockname()[1], DEBUGINFOD_TIMEOUT="100")
    with open(terminal, "rb", buffering=0) as screen:
        profkit = kit.start("sample", "-file", "-", "--", chain(kit, "-s"), env=settings, stderr=slave)
        os.close(slave)
        shown = b""
        while b"asking debuginfod for chain" not in shown:
            shown += screen.read(4096)
        profkit.send_signal(signal.SIGINT)
        report = Named(profkit.communicate(timeout=30)[0])
    assert nameless_chain(kit) in report.names("chain")
    assert "The download of debug information was interrupted." in report.warnings


def test_a_server_that_is_down_costs_only_a_warning(kit):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        report = sample(kit, chain(kit, "-s"), env=debuginfod_settings(kit, closed.getsockname()[1]))
    assert nameless_chain(kit) in report.names("chain")
    assert any("Check DEBUGINFOD_URLS" in warning for warning in report.warnings)


def test_without_a_server_no_network_library_is_loaded(kit):
    report = sample(kit, chain(kit, "-s"), env={"LD_DEBUG": "files"})
    assert "libelf" in report.stderr
    assert "libdebuginfod" not in report.stderr and "libcurl" not in report.stderr
