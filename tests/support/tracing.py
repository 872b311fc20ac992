"""Runs dapptrace and reads its lines."""
import re
from collections import Counter, defaultdict

from probing import parse_dappprof

START = re.compile(r"-> (.*)\(\S+, \S+, \S+\)(?: \(only counted\))?$", re.M)
DROPPED = re.compile(r"-- (\d+) calls? dropped --$", re.M)


class Trace:
    def __init__(self, text, stdout=""):
        self.text, _, rest = ("\n" + text).partition("\n\n")
        self.report = parse_dappprof(rest)
        self.report.stdout = self.stdout = stdout
        self.starts = Counter(START.findall(self.text))
        self.dropped = sum(map(int, DROPPED.findall(self.text)))

    def by_thread(self):
        """With -l: each thread's lines, with their indentation."""
        threads = defaultdict(list)
        for tid, line in re.findall(r"^ *\d+/(?=(\d+)).{7} (.*)", self.text, re.M):
            threads[int(tid)].append(line)
        return threads

    def assert_books(self):
        """With -c: the lines and the dropped calls are all the calls, and every start has ended."""
        started = sum(self.starts.values())
        assert started + self.dropped == sum(self.report["COUNT"].values())
        assert f"Traced: {started} call" in self.report.text
        assert f", {self.dropped} dropped" in self.report.text
        assert (self.text.count("<- ") - self.text.count(" (resumed)\n")
                == started - self.text.count(" (only counted)\n"))
        if not self.dropped:
            assert sorted(self.starts.values()) == sorted(self.report["COUNT"].values()) or any(
                "@0x" in name for name in self.report["COUNT"])


def read_trace(kit, stdout=""):
    return Trace((kit.dir / "report").read_text(errors="surrogateescape"), stdout)


def trace(kit, *arguments, **options):
    return read_trace(kit, kit.run("dapptrace", "--out", "report", *arguments, **options).stdout)


def expected_lines(stdout):
    """What tests/targets/probe/traced.c has written down, as `Trace.by_thread` has it with -F."""
    threads = defaultdict(list)
    for tid, depth, line in re.findall(r"^(\d+) (\d+) (.*)", stdout, re.M):
        threads[int(tid)].append("  " * int(depth) + line)
    assert threads
    return threads
