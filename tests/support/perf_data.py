"""Builds perf.data by hand, for what perf cannot be made to record on demand."""
import platform
import struct
from dataclasses import dataclass, field, replace

KERNEL, USER, GUEST = 1, 2, 5  # modes of a record
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512  # marks in a call chain
CPU_CLOCK, PAGE_FAULTS, DUMMY = 0, 2, 9
KERNEL_START = 0xffffffff81000000
# identifier, ip, tid, time, period, call chain, user registers and stack
SAMPLE_TYPE = 1 << 16 | 1 | 2 | 4 | 1 << 8 | 1 << 5 | 1 << 12 | 1 << 13
SP_AND_PC = 0x180
SAMPLE_ID_ALL = 1 << 18
FILE_HEADER_SIZE = 104
BUILD_IDS, HOST, RELEASE, MACHINE, EVENT_NAMES = 2, 3, 4, 6, 12


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text: str) -> bytes:
    raw = text.encode()
    return raw + bytes(8 - len(raw) % 8)


def string(text: str) -> bytes:
    return struct.pack("<I", len(padded(text))) + padded(text)


def frame(kind: int, body: bytes = b"", flags: int = 0) -> bytes:
    return struct.pack("<I2H", kind, flags, 8 + len(body)) + body


def attributes(config: int) -> bytes:
    start = struct.pack("<2I5Q", 1, 128, config, 1000, SAMPLE_TYPE, 0, SAMPLE_ID_ALL)
    return (start.ljust(80, b"\0") + words(SP_AND_PC)).ljust(128, b"\0")


@dataclass
class Recording:
    """An event's id is its place in `events`, from 1. A record without a time follows the last."""
    events: list[tuple[str, int]] = field(default_factory=lambda: [("cpu-clock", CPU_CLOCK)])
    machine: str = platform.machine()
    build_ids: dict[str, str] = field(default_factory=dict)
    records: bytes = b""
    time: int = 0

    def tick(self, time: int) -> int:
        self.time = time or self.time + 1
        return self.time

    def add(self, kind: int, body: bytes, flags: int = USER, time: int = 0) -> None:
        self.records += frame(kind, body + words(0, self.tick(time), 1), flags)

    def name(self, pid: int, name: str, is_exec: bool = False, time: int = 0) -> None:
        self.add(3, struct.pack("<2i", pid, pid) + padded(name), is_exec << 13, time)

    def fork(self, pid: int, parent: int) -> None:
        self.add(7, struct.pack("<4iQ", pid, parent, pid, parent, 0))

    def exit(self, pid: int) -> None:
        self.add(4, struct.pack("<4iQ", pid, 0, pid, 0, 0))

    def map(self, pid: int, start: int, size: int, path: str, offset: int = 0, mode: int = USER,
            time: int = 0, inode: int = 0, generation: int = 0) -> None:
        place = struct.pack("<2i3Q8x2Q2I", pid, pid, start, size, offset, inode, generation, 5, 2)
        self.add(10, place + padded(path), mode, time)

    def map_kernel(self, start: int) -> None:
        self.map(-1, start, 0x1000, "[kernel.kallsyms]_text", start, KERNEL)

    def kernel_symbol(self, start: int, size: int, name: str) -> None:
        self.add(17, struct.pack("<QI2H", start, size, 1, 0) + padded(name))

    def lose(self, count: int) -> None:
        self.add(2, words(1, count))

    def sample(self, pid: int, ip: int, chain: tuple[int, ...] = (), stack: bytes = b"",
               mode: int = USER, event: int = 1, period: int = 1000, time: int = 0) -> None:
        body = words(event, ip) + struct.pack("<2i", pid, pid)
        body += words(self.tick(time), period, len(chain), *chain)
        if stack:
            body += words(2, 0x7000, ip, len(stack)) + stack + words(len(stack))
        else:
            body += words(0, 0)
        self.records += frame(9, body, mode)

    def end_round(self) -> None:
        self.records += frame(68)

    def compressed(self) -> "Recording":
        """As one stored block of zstd, in the padded records of newer versions of perf."""
        stream = b"\x28\xb5\x2f\xfd\0\x38" + (len(self.records) << 3).to_bytes(3, "little")
        stream += self.records
        pieces = [stream[at:at + 99] for at in range(0, len(stream), 99)]
        return replace(self, records=b"".join(
            frame(83, words(len(piece)) + piece + bytes(-len(piece) % 8)) for piece in pieces))

    def features(self) -> dict[int, bytes]:
        ids = b"".join(frame(67, struct.pack("<i20sI", -1, bytes.fromhex(build), len(build) // 2)
                             + padded(path), USER | 1 << 15)
                       for path, build in self.build_ids.items())
        names = struct.pack("<2I", len(self.events), 128) + b"".join(
            attributes(config) + struct.pack("<I", 1) + string(name) + words(number)
            for number, (name, config) in enumerate(self.events, 1))
        return {BUILD_IDS: ids, HOST: string("elsewhere"), RELEASE: string("1.0"),
                MACHINE: string(self.machine), EVENT_NAMES: names}

    def as_file(self) -> bytes:
        ids = words(*range(1, len(self.events) + 1))
        events = b"".join(attributes(config) + words(FILE_HEADER_SIZE + 8 * index, 8)
                          for index, (_, config) in enumerate(self.events))
        start = FILE_HEADER_SIZE + len(ids) + len(events)
        features = self.features()
        header = b"PERFILE2" + words(FILE_HEADER_SIZE, 144, start - len(events), len(events), start,
                                     len(self.records), 0, 0, sum(1 << bit for bit in features),
                                     0, 0, 0)
        table, at = b"", start + len(self.records) + 16 * len(features)
        for section in features.values():
            table += words(at, len(section))
            at += len(section)
        return header + ids + events + self.records + table + b"".join(features.values())

    def as_pipe(self) -> bytes:
        events = [frame(64, attributes(config) + words(number))
                  for number, (_, config) in enumerate(self.events, 1)]
        features = [frame(80, words(bit) + section) for bit, section in self.features().items()]
        return b"PERFILE2" + words(16) + b"".join(events + features) + self.records


def busy_recording() -> Recording:
    """Has every kind of record."""
    recording = Recording([("cpu-clock:pp", CPU_CLOCK), ("page-faults", PAGE_FAULTS)],
                          build_ids={"[kernel.kallsyms]": "ab" * 20})
    recording.map_kernel(KERNEL_START)
    recording.map(-1, KERNEL_START + 0x2000, 0x1000, "[disk]", mode=KERNEL)
    recording.kernel_symbol(KERNEL_START + 0x4000, 64, "bpf_prog")
    recording.name(7, "demo", is_exec=True)
    recording.map(7, 1 << 40, 0x2000, "[vdso]")
    recording.map(7, 0x1000, 0x1000, "[heap]")
    recording.fork(8, 7)
    recording.end_round()
    chain = (IN_KERNEL, KERNEL_START, KERNEL_START + 0x2008, KERNEL_START + 0x4008, IN_USER, 0x1008)
    recording.sample(7, KERNEL_START, chain, mode=KERNEL)
    recording.sample(8, (1 << 40) + 0x900, stack=words(0x1010, 0), event=2)
    recording.end_round()
    recording.lose(3)
    recording.exit(8)
    return recording
