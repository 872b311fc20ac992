"""Runs dappprof and perfcnt, and reads their reports and their targets' own truth."""
import contextlib
import os
import re
import signal
from collections import Counter
from dataclasses import dataclass

from programs import TARGETS

SOURCES = TARGETS / "probe"
MS = 1_000_000


@dataclass
class Report:
    text: str
    tables: dict  # heading -> {name: value}, in the report's order
    stdout: str = ""

    def __getitem__(self, heading):
        return self.tables[heading]

    @property
    def warnings(self):
        """But for the one of very short calls, which depends on the machine's speed."""
        return re.findall(r"^Warning: (?!Times are rough)(.*)", self.text, re.M)

    @property
    def census(self):
        """The numbers of all, timed, only counted and skipped probes."""
        line = re.search(r"^Probes: .*", self.text, re.M)[0]
        return tuple(map(int, re.findall(r"\d+", line)))


def parse_dappprof(text):
    tables = {}
    for block in text.split("\n\n"):
        header, *rows = block.strip("\n").split("\n")
        words = header.split()
        if words[-2:-1] == ["CALL"]:
            table = tables[words[-1]] = Counter()
            for row in rows:
                name, value = row.split(None, len(words) - 2)[-1].rsplit(None, 1)
                table[name] += int(value.lstrip("~"))
    return Report(text, tables)


def parse_perfcnt(text):
    """COUNT, and for the timed symbols ELAPSED in ns and PERCENT."""
    tables = {"COUNT": Counter(), "ELAPSED": Counter(), "PERCENT": Counter()}
    for row in text.split("-" * 69 + "\n")[1].splitlines():
        name, count, time, _, percent = row.strip().rsplit(None, 4)
        tables["COUNT"][name] = int(count)
        if time != "untimed":
            tables["ELAPSED"][name] = float(time.lstrip("~")) * 1000
            tables["PERCENT"][name] = float(percent.rstrip("%"))
    return Report(text, tables)


def read_report(kit, tool):
    text = (kit.dir / "report").read_text(errors="surrogateescape")
    return parse_perfcnt(text) if tool == "perfcnt" else parse_dappprof(text)


def probe(kit, tool, *arguments, **options):
    """Runs the tool to the end of its command."""
    result = kit.run(tool, "--out", "report", *arguments, **options)
    report = read_report(kit, tool)
    report.stdout = result.stdout
    return report


def assert_counts(report, stdout=None):
    """The counts are those that the target has printed."""
    truth = {name: int(count) for name, count in
             re.findall(r"^calls (\S+) (\d+)$", stdout or report.stdout, re.M)}
    assert truth
    assert {name: report["COUNT"][name] for name in truth} == truth


def probe_unharmed(kit, tool_and_options, *command, **options):
    """The command's output and status are the same as without profkit."""
    plain = kit.execute(*command, status=None, **options)
    assert plain.returncode >= 0 and plain.stdout, plain.stderr
    report = probe(kit, *tool_and_options, *command, status=plain.returncode, **options)
    assert report.stdout == plain.stdout
    return report


def build_as_library(kit, source, *flags):
    """A program whose code is all in a library, so that its calls go through bindings."""
    library = kit.build(source, "-shared", "-fPIC", *flags, name="libwhole.so")
    return kit.build("probe/empty.c", library, name=source.split("/")[-1].split(".")[0])


def build_loading(kit):
    """Puts the program that loads a plugin, and the plugin, in the test's directory."""
    plugin = kit.build("probe/plugin.c", "-shared", "-fPIC", name="libplugin.so")
    for built in plugin, kit.build("probe/loading.c"):
        (kit.dir / built.name).hardlink_to(built)
    return kit.dir / "loading"


def start_target(kit, *command, **options):
    target = kit.spawn(*command, **options)
    assert target.stdout.readline() == "ready\n"
    return target


def request(target):
    """Lets the target do one round of its work."""
    target.stdin.write("\n")
    target.stdin.flush()
    assert target.stdout.readline() == "ready\n"


def finish_target(target):
    stdout, stderr = target.communicate("", timeout=60)
    assert target.returncode == 0, stderr
    return stdout


class Attachment:
    """Probes a process for the length of a `with` block, and then has the `report`."""

    def __init__(self, kit, pid, tool, *arguments, **options):
        self.kit, self.tool = kit, tool
        self.process = kit.start(tool, "--out", "report", *arguments, "-p", pid, **options)

    def __enter__(self):
        assert self.process.stderr.readline() == "Tracing... Hit Ctrl-C to end...\n"
        return self

    def __exit__(self, failure, *_):
        if not failure:
            self.process.send_signal(signal.SIGINT)
            _, stderr = self.process.communicate(timeout=60)
            assert self.process.returncode == 0, stderr
            self.report = read_report(self.kit, self.tool)


def tracer_of(tool):
    """The process that does the work of a tool that has begun to attach."""
    [pid] = read_proc(tool.pid, f"task/{tool.pid}/children").split()
    return int(pid)


def kill_outright(tool, tracer):
    """As when a whole container is killed, or memory runs out: nothing is put in order."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(tracer, signal.SIGKILL)
    tool.wait()


def read_proc(pid, name):
    with open(f"/proc/{pid}/{name}") as file:
        return file.read()


def code_of(pid):
    """The bytes of each executable mapping of a file."""
    code = {}
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) r-xp .* /", read_proc(pid, "maps"), re.M):
            memory.seek(int(start, 16))
            code[start] = memory.read(int(end, 16) - int(start, 16))
    return code
