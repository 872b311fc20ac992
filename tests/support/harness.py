"""Runs profkit and its targets in end-to-end tests."""
import contextlib
import os
import platform
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from programs import ROOT, compile_program

NOBODY = 65534
long_test = pytest.mark.skipif("PROFKIT_LONG_TESTS" not in os.environ,
                               reason="takes long; ./dev test --all runs it")
IS_X86 = platform.machine() == "x86_64"
x86_only = pytest.mark.skipif(not IS_X86, reason="needs x86-64")
X86_TOOLS = ("dappprof", "dapptrace", "perfcnt", "heap", "dprof")


def missing(reason):
    """Ends a test that lacks something installable. CI installs it all, so there that is a fault.

    What a machine cannot do (root, namespaces, hardware counters) is a plain `pytest.skip`.
    """
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(*programs):
    """Each is a name on the PATH, or a full path."""
    for program in programs:
        if not shutil.which(program):
            missing(f"{program} is not installed")


def require_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def wait_until(condition, what, seconds=30):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return value


def _show_unread(stream):
    """pytest adds it to a failure. It tells why a process in the background died, if one did."""
    if stream and not stream.closed and select.select([stream], [], [], 0)[0]:
        print(os.read(stream.fileno(), 1 << 16).decode(errors="replace"), end="")


def _children_of(pid):
    children = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, path.read_text().split())
    return children


def _show_where_stuck(pid):
    """A hang may be too rare to reproduce, so its failure must say what each thread was doing."""
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        for name in ("stat", "syscall", "stack"):
            with contextlib.suppress(OSError):
                print(thread / name, (thread / name).read_text(), end="")
    for child in _children_of(pid):
        _show_where_stuck(child)


def _kill_with_descendants(pid):
    """A command that profkit has launched would outlive it, and disturb the later tests."""
    for child in _children_of(pid):
        with contextlib.suppress(OSError):
            _kill_with_descendants(child)
    os.kill(pid, signal.SIGKILL)


class Kit:
    """One test's profkit, scratch directory (also its cwd and TMPDIR) and processes."""

    def __init__(self, profkit, cache, directory):
        self.profkit = profkit
        self.cache = cache
        self.dir = directory
        self._started = []

    def build(self, source, *flags, **options):
        """See programs.compile_program."""
        return compile_program(self.cache, source, *flags, **options)

    def spawn(self, *command, unprivileged=False, deny=(), env=None, **options):
        """Starts any command with pipes; it is killed when the test ends.

        `unprivileged` drops root; `deny` names the system calls that a seccomp filter fails.
        """
        if not IS_X86 and any(word == self.profkit and tool in X86_TOOLS
                              for word, tool in zip(command, command[1:])):
            pytest.skip("needs a tool of x86-64")
        if deny:
            command = (self.build(str(ROOT / "tests/support/deny.c")), ",".join(deny), *command)
        if unprivileged and os.geteuid() == 0:
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        defaults = dict(cwd=self.dir, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                        stderr=subprocess.PIPE)
        if options.get("text", True):
            defaults.update(encoding="utf-8", errors="surrogateescape")
        environment = {**os.environ, "TMPDIR": str(self.dir), "DEBUGINFOD_URLS": "", **(env or {})}
        if "ptrace" in deny:  # LeakSanitizer needs it
            environment["ASAN_OPTIONS"] = environment.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
        process = subprocess.Popen([str(word) for word in command], env=environment,
                                   **{**defaults, **options})
        self._started.append(process)
        return process

    def execute(self, *command, status=0, input=None, timeout=120, **options):
        """Runs any command to its end and checks its exit status (None: any)."""
        process = self.spawn(*command, **options)
        try:
            stdout, stderr = process.communicate(input, timeout=timeout)
        except subprocess.TimeoutExpired:
            _show_where_stuck(process.pid)
            raise
        assert status in (None, process.returncode), f"exit {process.returncode}: {stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def start(self, *arguments, **options):
        """Starts `profkit ARGUMENTS`, as `spawn`."""
        return self.spawn(self.profkit, *arguments, **options)

    def run(self, *arguments, **options):
        """Runs `profkit ARGUMENTS`, as `execute`."""
        return self.execute(self.profkit, *arguments, **options)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                _kill_with_descendants(process.pid)
            process.wait()
            _show_unread(process.stderr)
            for stream in (process.stdin, process.stdout, process.stderr):
                try:
                    stream and stream.close()
                except BrokenPipeError:
                    pass
