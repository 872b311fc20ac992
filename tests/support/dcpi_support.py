"""Drives dcpid, and parses what its tools print, strictly."""
import json
import os
import re
import resource
from collections import namedtuple
from contextlib import contextmanager

from harness import wait_until

Event = namedtuple("Event", "total name period counted")
Row = namedtuple("Row", "samples percent procedure image")
FIELDS = ["name", "image", "label", "path", "epoch", "platform", "text_start", "text_size"]
# With a period of 1 every page fault is a sample, so dcpi/faults.c gives exact counts.
EVERY_FAULT = ("--event", "page-faults:1")


def parse_dcpicat(text):
    """A dict for each profile: its fields, its "events", and "counts" by address."""
    profiles = []
    for block in text.removesuffix("\n").split("\n\n"):
        profile = {"events": [], "counts": {}}
        for line in block.split("\n"):
            if line.startswith("0x"):
                address, *counts = line.split()
                assert line == f"0x{int(address, 16):012x}" + "".join(f" {n:>7}" for n in counts)
                assert len(counts) == len(profile["events"])
                assert int(address, 16) > max(profile["counts"], default=-1)
                profile["counts"][int(address, 16)] = [int(count) for count in counts]
                continue
            name, value = line[:21].rstrip(), line[21:]
            assert not profile["counts"] and line[20] == " " and value[0] != " ", line
            if name == "event":
                total, name, period, z = re.fullmatch(r"(\d+) (\w+):(\d+):(\d+)", value).groups()
                profile["events"].append(Event(int(total), name, int(period), int(z)))
            else:
                assert not profile["events"]
                profile[name] = value
        assert list(profile)[2:] == [name for name in FIELDS if name != "label" or name in profile]
        profiles.append(profile)
    return profiles


def parse_dcpiprof(text):
    """The rows of the first table, for its first event. By image, `procedure` is empty."""
    heading, *lines = text.split("\n\n")[1].splitlines()
    counts = r" *(\d+) +([\d.]+)% +[\d.]+%" + r" +\d+ +[\d.]+%" * (heading.count(" %") - 1)
    names = r"  (.+?)  +(\S.*)" if "procedure" in heading else r"  ()(.+)"
    matches = [re.fullmatch(counts + names, line).groups() for line in lines]
    return [Row(int(samples), float(percent), *rest) for samples, percent, *rest in matches]


def by_procedure(text):
    return {row.procedure: row for row in reversed(parse_dcpiprof(text))}


def parse_status(text):
    return {line[:21].rstrip(): int(line[21:]) if line[21:].isdigit() else line[21:]
            for line in text.splitlines()}


def assert_shares(report, truth, points=3):
    """`truth` is the output of dcpi/shares.c. The shares are of its three functions."""
    rows = by_procedure(report)
    measured = [rows[name].percent for name in ("half", "third", "fifth")]
    for percent, true in zip(measured, truth.split()):
        assert abs(100 * percent / sum(measured) - float(true)) <= points, f"{truth}\n{report}"


def books(kit, database, *options):
    """The seconds that the samples stand for, and those that the kernel counted."""
    report = json.loads(kit.run("report", database, "--format", "json", *options).stdout)
    properties = dict(report["properties"])
    return int(properties["running_ns"]) / 1e9, int(properties["kernel_cpu_ns"]) / 1e9


def profile_files(database, pattern="*"):
    return sorted(database.glob(f"*/*/{pattern}.pb.gz"))


def epochs_of(database):
    return sorted(path.name for path in database.glob("2*"))


def with_mishaps(kit):
    """An `env` under which dcpi/mishaps.c acts on dcpid."""
    return {"LD_PRELOAD": str(kit.build("dcpi/mishaps.c", "-shared", "-fPIC")),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def skip_seconds(kit, seconds):
    """Puts the clock of a dcpid `with_mishaps` that far ahead."""
    with open(kit.dir / "skip-seconds", "ab") as file:
        file.truncate(seconds)


class Faults:
    """A running dcpi/faults.c."""

    def __init__(self, kit, program=None, **options):
        self.process = kit.spawn(program or kit.build("dcpi/faults.c"), **options)
        self.pid = self.process.pid
        self.take(1)

    def begin(self, count):
        self.process.stdin.write(f"{count}\n")
        self.process.stdin.flush()

    def finish(self):
        assert self.process.stdout.readline() == "done\n"

    def take(self, count):
        self.begin(count)
        self.finish()


class Daemon:
    """A dcpid that has started to answer."""

    def __init__(self, kit, *arguments, database="db", command=(), **options):
        self.kit = kit
        self.database = kit.dir / database
        assert command or "--pid" in arguments, "the whole machine is sampled only in a guest"
        self.process = kit.start("dcpid", *arguments, self.database,
                                 *(("--", *command) if command else ()), **options)
        wait_until(self._is_ready, "dcpid to start")

    def _is_ready(self):
        assert self.process.poll() is None, self.process.stderr.read()
        return self.control("status", status=None).returncode == 0

    def control(self, request, **options):
        return self.kit.run("dcpictl", "-db", self.database, request, **options)

    def status(self):
        return parse_status(self.control("status").stdout)

    @contextmanager
    def writes_failing(self):
        unlimited = resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (100, -1))
        yield
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, unlimited)

    def quit(self):
        self.control("quit")
        stderr = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, stderr
        return stderr


def faults_counted(kit, *arguments, database="db", **options):
    """The samples in `touch`, by default in all epochs."""
    if "-epoch" not in arguments:
        arguments += ("-epoch", "all")
    return by_procedure(kit.run("dcpiprof", "-db", database, *arguments, **options).stdout)[
        "touch"].samples
