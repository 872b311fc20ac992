"""Heap profiles of imagined programs, sampled and written without any of profkit's code."""
import math
import random
import struct
import zlib
from collections import Counter, defaultdict

from synthetic import DEMO, Frame, Image, Profile, field, message, varint

KIB, MIB = 1 << 10, 1 << 20
HEAP_FIELD = 20591
STEPS, STEP_NS = 100, 50_000_000
METRICS = ("alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "peak_space")
LIBC = Image("/usr/lib/libc.so.6", 0x7f0000000000, build_id="c0")


def at(name, line, file="server.c", image=DEMO, **more):
    start = 0x10 * (1 + zlib.crc32(name.encode()) % 1000)
    return Frame(name, start, line % 16, line, file if line else "", image, **more)


def zigzag(number):
    return varint(2 * number if number >= 0 else -2 * number - 1)


class Heap(Profile):
    """A run of five seconds, in a hundred steps."""

    def __init__(self, every=1, seed=0, attached=False, mapped=False, **properties):
        names = METRICS + (("mmap_alloc_space", "mmap_inuse_space") if mapped else ())
        super().__init__("heap", every, STEPS * STEP_NS,
                         [(name, "count" if "objects" in name else "bytes") for name in names],
                         **{"pid": 100, "process": "server", **properties})
        self.period_type = ("space", "bytes")
        self.label_units = {"size_class": "bytes", "every": "bytes"}
        self.random = random.Random(seed)
        self.changes = defaultdict(lambda: defaultdict(lambda: [0, 0, 0, 0]))
        self.truth = defaultdict(Counter)
        self.mappings, self.processes, self.heap_field = [], [], None
        self.overhead = 4 * MIB  # what is resident beside the heap
        self.add_process(100, "server", has_earlier_blocks=attached)

    def add_process(self, pid, name, parent=1, allocator="glibc", has_earlier_blocks=False):
        self.processes.append((pid, parent, name, allocator, has_earlier_blocks))

    def allocate(self, stack, size, count, step, freed=None, pid=100, thread="main"):
        """So many blocks, in one step; `freed` is the step in which they go."""
        chance = -math.expm1(-size / self.period) if self.period > 1 else 1
        self.truth[stack[-1].name].update(alloc_space=size * count,
                                          inuse_space=size * count * (freed is None))
        seen = count if chance == 1 else sum(self.random.random() < chance for _ in range(count))
        if not seen:
            return
        changes = self.changes[tuple(stack), 1 << (size - 1).bit_length(), pid, thread]
        for index, amount in enumerate([seen / chance, seen / chance * size] * 2):
            changes[step][index] += amount
            if freed is not None and index >= 2:
                changes[freed][index] -= amount

    def map(self, stack, in_all, held):
        self.mappings.append((stack, in_all, held))

    def _finish(self):
        levels, records = [0] * STEPS, [b""] * STEPS
        courses = []
        for index, changes in enumerate(self.changes.values()):
            sums, course = [0, 0, 0, 0], []
            for step in range(STEPS):
                if step in changes:
                    before, sums = sums, [a + b for a, b in zip(sums, changes[step])]
                    records[step] += varint(index) + b"".join(
                        zigzag(round(now) - round(old)) for old, now in zip(before, sums))
                course.append(round(sums[3]))
                levels[step] += course[-1]
            courses.append((sums, course))
        peak = levels.index(max(levels))
        self.properties["peak_ns"] = (peak + 1) * STEP_NS
        names = {process[0]: process[2] for process in self.processes}
        for (stack, size_class, pid, thread), (sums, course) in zip(self.changes, courses):
            self.add(stack, *map(round, sums), course[peak], *[0] * (len(self.types) - 5), pid=pid,
                     process=names[pid], thread=thread, size_class=size_class, every=self.period)
        for stack, in_all, held in self.mappings:
            self.add(stack, 0, 0, 0, 0, 0, in_all, held, pid=100, process="server")
        checksum = zlib.crc32(struct.pack(f"<{len(self.values)}q", *self.values))
        parts = [field(1, message(len(self.values) // len(self.types), checksum))]
        for step, level in enumerate(levels):
            anonymous = max(levels[:step + 1]) + self.overhead
            parts += [field(2, message((step + 1) * STEP_NS, level, anonymous + MIB, anonymous)),
                      field(3, records[step])]
        for pid, parent, name, allocator, has_earlier_blocks in self.processes:
            texts = map(self._text, (name, f"{name} --key secret", allocator, ""))
            own = (max(levels), 3 * MIB, 2 * MIB, anonymous + MIB, anonymous) if pid == 100 else ()
            parts.append(field(4, message(pid, parent, *texts, 0, STEPS * STEP_NS,
                                          int(has_earlier_blocks), *own)))
        self.heap_field = b"".join(parts)

    def encode(self):
        if self.heap_field is None:
            self._finish()
        default = field(14, self._text("inuse_space"))
        return super().encode() + default + field(HEAP_FIELD, self.heap_field)


START = [at("__libc_start_main", 0, image=LIBC)]
HANDLE = [*START, at("main", 212), at("handle", 120)]
LEAK = [*HANDLE, at("remember", 88, "session.c"), at("strdup", 0, image=LIBC)]
CACHE = [*START, at("main", 205), at("fill_cache", 31, "cache.c")]
CHURN = [*HANDLE, at("parse", 57, "parser.c")]
BURST = [*START, at("main", 220),
         at("compact", 140, "store.cc", inlined_file="/usr/include/c++/12/bits/stl_vector.h",
            inlined=(("std::vector<int>::resize(unsigned long)", 900),))]


def server(every=1, leak=100, **options):
    """A cache of 120 MiB that fills in the first second, a leak of `leak` MiB in all, requests that
    free what they take, and 150 MiB from 2.0 to 2.5 s."""
    heap = Heap(every, **options)
    for step in range(STEPS):
        heap.allocate(LEAK, 40 * KIB + 983, leak // 4, step)
        heap.allocate(CHURN, 128 * KIB, 80, step, min(step + 1, STEPS - 1), thread="worker")
    for step in range(20):
        heap.allocate(CACHE, 64 * KIB, 96, step)
    heap.allocate(BURST, 50 * MIB, 3, 40, 50)
    return heap
