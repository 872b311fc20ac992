"""Writes pprof files with known contents, without any of profkit's code."""
import gzip
import struct
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Mapping, Sequence, Union

MILLISECOND = 1_000_000
LATENCY_FIELD = 20588


@dataclass(frozen=True)
class Image:
    path: str
    start: int
    size: int = 0x5000
    build_id: str = "ab12"
    is_runtime: bool = False

    def kind(self) -> int:
        return 3 if self.is_runtime else int(".so" not in self.path)


DEMO = Image("/usr/bin/demo", 0x55d0c0a00000)


@dataclass(frozen=True)
class Frame:
    """A function that starts at `start` in its image; without a name, an unknown address."""
    name: str
    start: int = 0x1000
    offset: int = 0
    line: int = 0
    file: str = ""
    image: Image = DEMO
    inlined: tuple[tuple[str, int], ...] = ()  # names and lines, the outermost first
    inlined_file: str = ""  # of those, if it is another


def script_frame(name: str, file: str, line: int, first_line: int = 1,
                 runtime: str = "[python]") -> Frame:
    return Frame(name, first_line, 0, line, file, Image(runtime, 0, 0, "", is_runtime=True))


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def field(number: int, value: Union[int, bytes]) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values: Union[int, bytes]) -> bytes:
    """Numbers the fields from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


class Profile:
    """With a `tool` it is in profkit's format; without, as another profiler writes it."""

    def __init__(self, tool: str = "sample", period: int = MILLISECOND, duration: int = 10**9,
                 types: Sequence[tuple[str, str]] = (("samples", "count"), ("wall", "nanoseconds")),
                 **properties: object) -> None:
        self.properties = {"tool": tool, **properties} if tool else {}
        self.period, self.duration, self.types = period, duration, types
        self.period_type = ("", "")
        self.drop_frames = self.keep_frames = ""
        self.label_units: dict[str, str] = {}
        self.strings = {"": 0}
        self.images: dict[Image, int] = {}
        self.functions: dict[tuple[str, str, Image, int], int] = {}
        self.locations: dict[Union[Frame, str], bytes] = {}
        self.records: list[bytes] = []
        self.values: list[int] = []
        self.latency: list[bytes] = []
        self.slowest_count = 0

    def add(self, stack: Iterable[Union[Frame, str]], *values: int,
            **labels: Union[str, int]) -> None:
        """`stack` starts outermost. A lone count also gives the time that it stands for."""
        if len(values) < len(self.types):
            values = (values[0], values[0] * self.period)
        self.values += values
        self.records.append(field(2, self._row(stack, values, labels)))

    def add_calls(self, stack: Sequence[Union[Frame, str]], lengths: Sequence[int],
                  estimated: bool = False, spoiled: bool = False,
                  **labels: Union[str, int]) -> None:
        """In a profile from `calls_profile`: the sample and the histogram of calls that took so
        many ns each. Call it once for each stack. A caller's total also has its callees' times."""
        mark = {"estimated": 1} if estimated else {}
        self.add(stack, len(lengths), sum(lengths), **labels, **mark)
        buckets, before = b"", 0
        for length, calls in sorted(Counter(lengths).items()):
            buckets += varint(length - before) + varint(calls)
            before = length
        self.latency.append(field(2, message(self._row(stack[-1:], (), labels), min(lengths),
                                             max(lengths), sum(lengths), int(estimated), buckets,
                                             int(spoiled))))

    def add_slow_call(self, stack: Sequence[Union[Frame, str]], start: int, length: int,
                      unfinished: bool = False, **labels: Union[str, int]) -> None:
        row = self._row(stack, (), {"pid": 100, "tid": 100, "thread": "demo", **labels})
        self.latency.append(field(3, message(row, start, length, int(unfinished))))

    def _row(self, stack: Iterable[Union[Frame, str]], values: Sequence[int],
             labels: Mapping[str, Union[str, int]]) -> bytes:
        ids = [self.locations.get(frame) or self._locate(frame) for frame in stack]
        sample = message(b"".join(reversed(ids)), b"".join(map(varint, values)))
        for key, value in labels.items():
            content = field(2, self._text(value)) if isinstance(value, str) else field(3, value)
            if key in self.label_units:
                content += field(4, self._text(self.label_units[key]))
            sample += field(3, field(1, self._text(key)) + content)
        return sample

    def _text(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def _locate(self, key: Union[Frame, str]) -> bytes:
        number = len(self.locations) + 1
        frame = Frame(key, 0x10 * number) if isinstance(key, str) else key
        is_marker = frame.name.startswith("[")
        image = self.images.setdefault(frame.image, len(self.images) + 1)
        address = 0 if frame.image.is_runtime else frame.image.start + frame.start + frame.offset
        record = message(number) if is_marker else message(number, image, address)
        lines = [(frame.name, frame.line, frame.start)] if frame.name else []
        for name, line, start in reversed(lines + [(*call, 0) for call in frame.inlined]):
            file = frame.file if start else frame.inlined_file or frame.file
            function = self.functions.setdefault((name, file, frame.image, start),
                                                 len(self.functions) + 1)
            record += field(4, message(function, line))
        self.records.append(field(4, record))
        self.locations[key] = varint(number)
        return self.locations[key]

    def _comments(self) -> list[str]:
        names = [image.path for image in self.images] + [key[0] for key in self.functions]
        checksum = zlib.crc32(b"".join(encode(name) + b"\0" for name in names))
        starts = "".join("0 0 " if name.startswith("[") else
                         f"{self.images[image]:x} {0 if image.is_runtime else start:x} "
                         for name, _, image, start in self.functions)
        return ["profkit.format=1",
                *(f"{key}={value}" for key, values in self.properties.items()
                  for value in (values if isinstance(values, list) else [values])),
                *(f"#profkit.mapping={number:x} {image.kind()} "
                  f"{image.start:x} 0 0 0 "
                  for image, number in self.images.items()),
                f"#profkit.records={checksum:x}", f"#profkit.functions={starts}"]

    def encode(self) -> bytes:
        text = self._text
        parts = [field(1, message(text(name), text(unit))) for name, unit in self.types]
        parts += [field(9, 1779211443120 * MILLISECOND), field(10, self.duration),
                  field(12, self.period), *self.records]
        if self.latency:
            checksum = zlib.crc32(struct.pack(f"<{len(self.values)}q", *self.values))
            head = message(len(self.values) // len(self.types), checksum, self.slowest_count)
            parts.append(field(LATENCY_FIELD, field(1, head) + b"".join(self.latency)))
        if self.period_type[0]:
            parts.append(field(11, message(*map(text, self.period_type))))
        if self.drop_frames:
            parts += [field(7, text(self.drop_frames)), field(8, text(self.keep_frames))]
        parts += [field(3, message(number, image.start, image.start + image.size, 0,
                                   text(image.path), text(image.build_id), 1))
                  for image, number in self.images.items()]
        parts += [field(5, message(number, text(name), text(name), text(file),
                                   start if image.is_runtime else 0))
                  for (name, file, image, start), number in self.functions.items()]
        if self.properties:
            parts += [field(13, text(comment)) for comment in self._comments()]
        return b"".join(parts + [field(6, encode(string)) for string in self.strings])

    def save(self, path: Path) -> Path:
        path.write_bytes(gzip.compress(self.encode(), 1))
        return path


def calls_profile(tool: str = "dappprof", slowest: int = 0, duration: int = 10**9,
                  **properties: object) -> Profile:
    """As `TOOL --latency --slowest N` saves it, for `add_calls` and `add_slow_call`."""
    shown = {"show_elapsed": 1} if tool == "dappprof" else {}
    profile = Profile(tool, 0, duration, (("calls", "count"), ("elapsed", "nanoseconds")),
                      **{**shown, "show_latency": "alone", "recursion_apart": 1, **properties})
    profile.slowest_count = slowest
    return profile


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
