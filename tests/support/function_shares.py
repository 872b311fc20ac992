"""Each function's share of running time, from `perf record` and from a saved profile.

A sample belongs to its innermost real function in user space, so time in the kernel counts for the
function that entered it, whether or not the kernel could be seen. The two tools name stripped code
and aliases differently, so a function is its image and the start of its unwind record.
"""
import bisect
import functools
import gzip
import re
import struct
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable, Iterator

PT_LOAD, PT_GNU_EH_FRAME = 1, 0x6474E550
KERNEL_START = 1 << 63
TIMER_EVENT = "timer:hrtimer_expire_entry"
# It is mounted in a namespace of its own, so that the machine stays as it is. The command runs back
# in the server's namespace, where perf gets the same paths.
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c", """
    mount -t tracefs none /sys/kernel/tracing 2>/dev/null
    exec 9</sys/kernel/tracing
    TRACEFS_PATH=/dev/fd/9 exec nsenter --target $PPID --mount --root --wd "$@"
""", "sh"]


@dataclass(frozen=True)
class Function:
    image: str  # or a marker
    start: int = 0
    name: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.name} ({self.image}+{self.start:#x})"


Shares = dict[Function, float]  # in percent


class _Image:
    def __init__(self, path: str) -> None:
        data = Path(path).read_bytes()
        table, = struct.unpack_from("<Q", data, 32)
        size, count = struct.unpack_from("<HH", data, 54)
        self.segments: list[tuple[int, int, int]] = []
        self.starts = [0]
        for at in range(table, table + size * count, size):
            kind, _, offset, address, _, length = struct.unpack_from("<IIQQQQ", data, at)
            if kind == PT_LOAD:
                self.segments.append((offset, length, address))
            elif kind == PT_GNU_EH_FRAME:
                entries = struct.iter_unpack("<ii", data[offset + 12:offset + length])
                self.starts += [address + start for start, _ in entries]

    def address_of(self, file_offset: int) -> int:
        return next(address + file_offset - offset for offset, length, address in self.segments
                    if offset <= file_offset < offset + length)


_image = functools.cache(_Image)


def _function_at(path: str, file_offset: int, name: str) -> Function:
    if not Path(path).is_file():
        return Function(path)
    image = _image(path)
    index = bisect.bisect_right(image.starts, image.address_of(file_offset)) - 1
    return Function(Path(path).resolve().name, image.starts[index], name)


def _in_percent(weights: Counter[Function]) -> Shares:
    return {function: 100 * weight / weights.total() for function, weight in weights.most_common()}


def _shares_of_script(data: Path, fields: str, wanted: str = "") -> Shares:
    script = subprocess.check_output(
        ["perf", "script", "-i", str(data), "--no-inline", "-F", fields], text=True,
        env={"PATH": "/usr/bin", "DEBUGINFOD_URLS": ""})
    weights: Counter[Function] = Counter()
    for stack in (stack for stack in script.split("\n\n") if wanted in stack):
        # In a call chain, perf prints a user address as an offset in its file.
        for offset, name, path in re.findall(r"^\s*([0-9a-f]+) (.*) \((.*)\)$", stack, re.M):
            if int(offset, 16) < KERNEL_START:
                weights[_function_at(path, int(offset, 16), name)] += 1
                break
    return _in_percent(weights)


def _record(data: Path, pids: Iterable[int], seconds: float, *event: str) -> list[str]:
    return ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-e", *event, "-g",
            "-o", str(data), "-p", ",".join(map(str, pids)), "--", "sleep", str(seconds)]


def perf_shares(directory: Path, pids: Iterable[int], seconds: float) -> Shares:
    """Needs the right to sample the kernel. Heaviest first."""
    data = directory / "shares.perf.data"
    subprocess.run(_record(data, pids, seconds, "cpu-clock", "-F", "1000"), check=True)
    return _shares_of_script(data, "ip,sym,dso")


def can_trace_ticks() -> bool:
    event = "/dev/fd/9/events/" + TIMER_EVENT.replace(":", "/")
    return subprocess.run([*WITH_TRACEFS, "test", "-d", event], capture_output=True).returncode == 0


def tick_shares(directory: Path, pids: Iterable[int], seconds: float) -> Shares:
    """By the scheduler's tick, which unlike perf's timer runs on through a context switch."""
    data = directory / "ticks.perf.data"
    subprocess.run([*WITH_TRACEFS, *_record(data, pids, seconds, TIMER_EVENT)], check=True)
    return _shares_of_script(data, "trace:trace,ip,sym,dso", "function=tick_")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def _message(data: bytes) -> dict[int, list[Any]]:
    """A protobuf message's values by field number: integers, and bytes for all else."""
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(data):
        key, at = _varint(data, at)
        value, at = _varint(data, at)
        if key & 7 == 2:
            fields[key >> 3].append(data[at:at + value])
            at += value
        else:
            fields[key >> 3].append(value)
    return fields


def _number(message: dict[int, list[Any]], number: int) -> int:
    return int(message[number][0]) if message[number] else 0


def _repeated(values: list[Any]) -> Iterator[int]:
    for value in values:
        at = 0
        if isinstance(value, int):
            yield value
        while isinstance(value, bytes) and at < len(value):
            number, at = _varint(value, at)
            yield number


def profile_shares(saved: Path) -> Shares:
    """Of a profile of `sample`. Time without a user frame counts for its marker. Heaviest first."""
    profile = _message(gzip.decompress(saved.read_bytes()))
    strings = [text.decode() for text in profile[6]]
    mappings, locations, functions = (
        {_number(record, 1): record for record in map(_message, profile[table])}
        for table in (3, 4, 5))

    def function_of(stack: Iterable[int]) -> Function:
        marker = "[no user frame]"
        for location in (locations[number] for number in stack):
            names = [strings[_number(functions[_number(_message(line), 1)], 2)]
                     for line in location[4]] or ["???"]
            address = _number(location, 3)
            if not address:
                marker = names[-1]
            elif address < KERNEL_START:
                mapping = mappings.get(_number(location, 2), defaultdict(list))
                return _function_at(strings[_number(mapping, 5)],
                                    address - _number(mapping, 2) + _number(mapping, 4), names[-1])
        return Function(marker)

    weights: Counter[Function] = Counter()
    for sample in map(_message, profile[2]):
        labels = {strings[_number(label, 1)]: strings[_number(label, 2)]
                  for label in map(_message, sample[3])}
        if labels.get("state", "running") in ("running", "kernel"):
            weights[function_of(_repeated(sample[1]))] += list(_repeated(sample[2]))[1]
    return _in_percent(weights)
