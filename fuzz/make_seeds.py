"""Usage: make_seeds.py PROFKIT DIRECTORY

Writes the first inputs of each fuzzer to DIRECTORY/NAME/. Binary ones are made here, so that the
repository holds none; the text in fuzz/seeds/ is used as it is.
"""
import gzip
import platform
import struct
import subprocess
import sys
from pathlib import Path

# The flag for landing pads, and the CPU's number in an ELF header.
PROTECTION, ELF_MACHINE = {"x86_64": ("-fcf-protection", 62),
                           "aarch64": ("-mbranch-protection=standard", 183)}[platform.machine()]
SMALL = ["-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=16"]
BUILDS = {
    "gcc5": ["g++", "-g", PROTECTION],
    "gcc4": ["g++", "-gdwarf-4", "-gz", "-fno-asynchronous-unwind-tables", "-fno-exceptions",
             "-Dthrow=return"],
    "clang5": ["clang++", "-g", "-ffunction-sections"],
    "split": ["clang++", "-g", "-gsplit-dwarf", "-fsplit-dwarf-inlining"],
    "stripped": ["g++", "-s", "-fno-omit-frame-pointer", "-fno-plt"],
}
TOOLS = {"sample": ["sample", "-file", "/dev/null"], "dappprof": ["dappprof", "-ceoT", "-ulibc"],
         "latency": ["dappprof", "--slowest", "2", "-ulibc", "--only", "*alloc"],
         "perfcnt": ["perfcnt", "--slowest", "1"], "dprof": ["dprof"],
         "dapptrace": ["dapptrace", "-c"]}


def go_image() -> bytes:
    """A Go table of one function, in an ELF file of its own: a real program is far too large."""
    names, files, values = b"main.f\0\0", b"f.go\0\0\0\0", bytes([0, 2, 64, 0, 20, 32, 2, 32, 0])
    function = struct.pack("<9I4B", 0, 0, 0, 0, 0, 1, 4, 3, 0, 0, 0, 0, 4) + bytes(28)
    parts = [names, bytes(8), files, values.ljust(16, b"\0"), struct.pack("<4I", 0, 16, 64, 0)]
    offsets = [72 + sum(map(len, parts[:i])) for i in range(5)]
    table = struct.pack("<IHBB8Q", 0xFFFFFFF0, 0, 1, 8, 1, 1, 0x1000, *offsets)
    table += b"".join(parts) + function
    module = struct.pack("<2Q", 0x2000, 0x2000 + offsets[0]).ljust(38 * 8, b"\0")
    module += struct.pack("<Q", 0x1000)
    contents = [(1, 0x2000, table), (12, 0x3000, module), (0, 0, b"\0.gopclntab\0.noptrdata\0")]
    body, headers = b"", bytes(64)
    for name, address, data in contents:
        headers += struct.pack("<2I4Q24x", name, 1, 2, address, 120 + len(body), len(data))
        body += data
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<2HI3QI6H", 2, ELF_MACHINE, 1, 0x1000, 64, 120 + len(body), 0, 64, 56, 1, 64, 4, 3)
    return header + struct.pack("<2I6Q", 1, 5, 0, 0x1000, 0, 64, 64, 16) + body + headers


def images(scratch: Path) -> dict[str, bytes]:
    source = Path(__file__).resolve().with_name("seed_program.cc")
    for name, command in BUILDS.items():
        subprocess.run([*command, *SMALL, "-o", name, str(source)], cwd=scratch, check=True)
    return {"go": go_image(), **{name: (scratch / name).read_bytes() for name in BUILDS}}


def profiles(profkit: Path, scratch: Path) -> dict[str, bytes]:
    """A tool that cannot run here, for want of ptrace say, gives no seed."""
    fixtures = Path(__file__).parent.parent / "tests/fixtures"
    found = {name: gzip.decompress((fixtures / f"{name}-1.pb.gz").read_bytes())
             for name in ("timeline", "heap")}
    for name, words in TOOLS.items():
        saved = scratch / f"{name}.pb.gz"
        subprocess.run([str(profkit), *words, "--save", str(saved), "--", "sleep", "0.01"],
                       capture_output=True)
        if saved.exists():
            found[name] = gzip.decompress(saved.read_bytes())
            found["compressed"] = saved.read_bytes()
    return found


def trace_rings() -> dict[str, bytes]:
    def record(kind: int, counter: int, depth: int) -> bytes:
        return struct.pack("<5Q", 5 | kind << 16 | (counter << 17 | depth) << 24, 100, 1, 2, 3)

    return {"calls": record(1, 0, 1) + record(1, 1, 3) + record(3, 2, 4) + record(6, 1, 3)
            + record(4, 0, 1)}


def heap_logs() -> dict[str, bytes]:
    def record(kind: int, *words: int) -> bytes:
        label = len(words) + 2 | kind << 16 | 1 << 23 | 1 << 24 | 0xa110 << 48
        return struct.pack(f"<{len(words) + 2}Q", label, 100, *words)

    return {"blocks": record(1, 7, 1 | 1 << 25, 8, 9, 10, 11) + record(2, 16, 5, 7)
            + record(7, 16, 0) + record(8) + record(3, 4096, 4096, 7) + record(6, 4096, 4096)}


def perf_records() -> dict[str, bytes]:
    def record(kind: int, body: bytes) -> bytes:
        body += struct.pack("<2IQ", 7, 7, 1000)
        return struct.pack("<I2H", kind, 0x2002, 8 + len(body)) + body

    ids = struct.pack("<2I", 7, 7)
    maps = [record(10, ids + struct.pack("<3Q24x2I8s", start, 0x3000, 0, 5, 2, path))
            for start, path in [(0x1000, b"[vdso]"), (0x2000, b""), (0x2800, b"[heap]")]]
    tasks = [record(kind, struct.pack("<4IQ", 8, 7, 8, 7, 1000)) for kind in (7, 4)]
    chain = struct.pack("<Q4q", 4, -128, -4096, -512, 0x1010)
    user = struct.pack("<19Q", 2, *range(18)) + struct.pack("<Q32xQ", 32, 24)
    sample = record(9, struct.pack("<Q", 0x1010) + ids + struct.pack("<Q", 1000) + chain + user)
    records = [record(3, ids + b"demo\0\0\0\0"), *maps, *tasks, record(2, bytes(16)), sample]
    return {"ring": struct.pack("<Q", 0x3020) + b"".join(records)}


def recordings() -> dict[str, bytes]:
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/support"))
    from perf_data import busy_recording
    recording = busy_recording()
    return {"file": recording.as_file(), "pipe": recording.as_pipe(),
            "compressed": recording.compressed().as_file()}


def jit_dumps() -> dict[str, bytes]:
    def record(kind: int, time: int, body: bytes) -> bytes:
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    def load(time: int, start: int, size: int, name: bytes) -> bytes:
        return record(0, time, struct.pack("<5Q", 7, start, start, size, 0) + name + b"\0")

    lines = struct.pack("<3QII", 0x1000, 2, 0x1000, 3, 0) + b"a.js\0"
    lines += struct.pack("<QII", 0x1048, 4, 0) + b"\xff\0"
    records = (record(2, 1, lines) + load(2, 0x1000, 0x80, b"f") + load(3, 0x1040, 0x100, b"g")
               + record(1, 9, struct.pack("<6Q", 7, 0x2000, 0x1040, 0x2000, 0x100, 0)))
    return {name: struct.pack("<6I2Q", 0x4a695444, 1, 40, ELF_MACHINE, mark, 7, 0, flags) + records
            for name, mark, flags in [("plain", 0, 0), ("v8", 0xdeadbeef, 0), ("cycles", 0, 1)]}


def main(profkit: Path, directory: Path) -> None:
    scratch = directory / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    binaries = images(scratch)
    seeds = {"image": binaries, "unwind": binaries, "patch_plan": binaries,
             "heap_log": heap_logs(),
             "profile": profiles(profkit, scratch), "perf_record": perf_records(),
             "jit_dump": jit_dumps(),
             "perf_data": recordings(), "trace_ring": trace_rings()}
    for fuzzer, inputs in seeds.items():
        (directory / fuzzer).mkdir(exist_ok=True)
        for name, data in inputs.items():
            (directory / fuzzer / name).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
