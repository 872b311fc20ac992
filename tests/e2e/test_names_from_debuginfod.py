"""debuginfod: elfutils' own server on loopback, and ports there that refuse or stay silent."""
import os
import pty
import re
import select
import shutil
import signal
import socket
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import require, wait_until
from naming import CHAIN, Named, build_id, chain, nameless_chain, sample, split_off_debug_file

PORT = 8002


@pytest.fixture
def listener():
    """A port on loopback that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def debuginfod_settings(kit, port, **more):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(kit.dir / "downloads"), **more}


def cached(kit):
    return list(kit.dir.rglob("debuginfo"))


@contextmanager
def answering(wanted, answer):
    """Yields the port of a server that has `answer(handler)` reply for one build id."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if wanted in self.path:
                answer(self)
            else:
                self.send_error(404)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def serve(kit, directory):
    """Starts elfutils' server and waits for its scan. It listens on every interface, so it gets a
    network of its own, with only loopback. Returns it and the command that enters that network."""
    require("debuginfod", "debuginfod-find", "unshare", "nsenter", "ip")
    is_root = os.geteuid() == 0
    unshare = ["unshare", "--net", *([] if is_root else ["--map-root-user"])]
    if kit.execute(*unshare, "true", status=None).returncode:
        pytest.skip("a network namespace cannot be made here")
    server = kit.spawn(*unshare, "sh", "-ec", "ip link set lo up; echo; exec debuginfod "
                       f"-p {PORT} -d :memory: -c 1 -F {directory} >server.log 2>&1")
    assert server.stdout.readline(), server.stderr.read()
    enter = ["nsenter", "-t", server.pid, "-n"]
    if not is_root:
        enter += ["-U", "--preserve-credentials"]

    def is_served(path):
        assert server.poll() is None, (kit.dir / "server.log").read_text()
        fresh_cache = tempfile.mkdtemp(dir=kit.dir)
        settings = debuginfod_settings(kit, PORT, DEBUGINFOD_CACHE_PATH=fresh_cache)
        return kit.execute(*enter, "debuginfod-find", "debuginfo", build_id(kit, path),
                           env=settings, status=None).returncode == 0

    wait_until(lambda: all(map(is_served, directory.iterdir())), "debuginfod to scan its files")
    return server, enter


def test_debuginfod_supplies_the_debug_file_and_the_shared_one(kit):
    require("dwz")
    program, served = chain(kit), kit.dir / "served"
    served.mkdir()
    shutil.copy(program, kit.dir / "twin")
    kit.execute("dwz", "-m", served / "shared.debug", "-M", "/nonexistent/shared", "chain", "twin")
    split_off_debug_file(kit, program, served / "chain.debug")
    server, enter = serve(kit, served)
    settings = debuginfod_settings(kit, PORT)
    assert nameless_chain(kit) in sample(kit, program, wrapper=enter).names("chain")
    assert CHAIN in sample(kit, program, env=settings, wrapper=enter).places("chain")

    server.send_signal(signal.SIGSTOP)
    settings["DEBUGINFOD_TIMEOUT"] = "1"
    assert CHAIN in sample(kit, program, env=settings, wrapper=enter).places("chain"), "cached"


def test_a_silent_server_is_given_up_once(kit, listener):
    program = chain(kit, "-s")
    settings = debuginfod_settings(kit, listener.getsockname()[1], DEBUGINFOD_TIMEOUT="1")
    started = time.monotonic()
    report = sample(kit, "sh", "-c", f"{program}; sleep 0.05", env=settings)
    assert time.monotonic() - started < 30
    assert nameless_chain(kit) in report.names("chain")
    assert any("debuginfod sent nothing for 1 s" in warning for warning in report.warnings)
    requests = set()
    while select.select([listener], [], [], 0)[0]:
        with listener.accept()[0] as connection:
            requests |= set(re.findall(rb"GET (\S+)", connection.recv(4096)))
    assert len(requests) == 1
    assert not cached(kit), "the server never said that it lacks the file"


def test_the_wait_for_a_server_shows_progress_and_ctrl_c_ends_it(kit, listener):
    terminal, slave = pty.openpty()
    settings = debuginfod_settings(kit, listener.getsockname()[1], DEBUGINFOD_TIMEOUT="100")
    with open(terminal, "rb", buffering=0) as screen:
        profkit = kit.start("sample", "-file", "-", "--", chain(kit, "-s"),
                            env={**settings, "TERM": "xterm"}, stderr=slave)
        os.close(slave)
        shown = b""
        while b"asking debuginfod for chain" not in shown:
            shown += screen.read(4096)
        profkit.send_signal(signal.SIGINT)
        report = Named(profkit.communicate(timeout=30)[0])
    assert nameless_chain(kit) in report.names("chain")
    assert "The download of debug information was interrupted." in report.warnings
    assert not cached(kit)


def test_a_reply_without_a_length_may_outlast_the_limit_on_silence(kit):
    program = chain(kit)
    debug_file = split_off_debug_file(kit, program, kit.dir / "kept" / "file")

    def stream(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + debug_file.read_bytes())
        for _ in range(60):
            time.sleep(0.05)
            handler.wfile.write(bytes(100000))

    with answering(build_id(kit, program), stream) as port:
        report = sample(kit, program, env=debuginfod_settings(kit, port, DEBUGINFOD_TIMEOUT="2"))
    assert CHAIN in report.places("chain")


@pytest.mark.parametrize("length", [b"", b"Content-Length: 99999\r\n"], ids=["no length", "length"])
@pytest.mark.parametrize("place", ["DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "HOME"])
def test_a_reply_that_breaks_off_leaves_nothing_in_the_cache(kit, length, place):
    program = chain(kit, "-s")
    reply = b"HTTP/1.0 200 OK\r\n" + length + b"\r\n" + program.read_bytes()[:500]
    with answering(build_id(kit, program), lambda handler: handler.wfile.write(reply)) as port:
        settings = {**debuginfod_settings(kit, port), "DEBUGINFOD_CACHE_PATH": "",
                    "XDG_CACHE_HOME": "", "HOME": str(kit.dir), place: str(kit.dir)}
        report = sample(kit, program, env=settings)
    assert any("broke off" in text or "not its debug file" in text for text in report.warnings)
    misses = {path.parent.name for path in cached(kit)}
    assert build_id(kit, program) not in misses


def test_a_server_that_is_down_costs_only_a_warning(kit):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = debuginfod_settings(kit, closed.getsockname()[1])
        report = sample(kit, chain(kit, "-s"), env=settings)
    assert nameless_chain(kit) in report.names("chain")
    assert any("Check DEBUGINFOD_URLS" in warning for warning in report.warnings)


def test_without_a_server_no_network_library_is_loaded(kit):
    report = sample(kit, chain(kit, "-s"), env={"LD_DEBUG": "files"})
    assert "libelf" in report.stderr
    assert "libdebuginfod" not in report.stderr and "libcurl" not in report.stderr
