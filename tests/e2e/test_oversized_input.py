"""What is no profile is refused from its start, in little memory, however long it is."""
import gzip
import random
import resource
import shutil

import pytest

from dcpi_support import faults_counted, profile_files
from programs import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
LITTLE_MEMORY = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (200 << 20,) * 2)}


def bomb(filler, start=b""):
    """It expands to 1 GB."""
    return gzip.compress(start) + gzip.compress(filler * (1000000 // len(filler))) * 1000


@pytest.mark.parametrize("make, message", [
    (lambda: bomb(b"\0"), "not a pprof profile"),
    (lambda: bomb(b"y\n"), "not a pprof profile"),
    (lambda: bomb(b"\0", b"\x1f\x8b"), "not a pprof profile"),
    (lambda: bomb(b"\0", gzip.decompress((FIXTURES / "format-1.pb.gz").read_bytes())), "corrupt"),
    (lambda: bomb(b"\x12\0"), "too large"),
    (lambda: bomb(b"a", b"\x32\x80\x80\x80\x80\x03"), "too large"),
], ids=["zeroes", "text", "nested", "after a profile", "empty samples", "one long string"])
def test_a_compressed_gigabyte(kit, make, message):
    (kit.dir / "big").write_bytes(make())
    assert message in kit.run("report", "big", status=1, **LITTLE_MEMORY).stderr


@pytest.mark.parametrize("start",
                         [b"", b"\x1f\x8b", gzip.compress(random.Random(1).randbytes(100000))],
                         ids=["plain", "corrupt", "an archive"])
def test_a_large_file(kit, start):
    with open(kit.dir / "big", "wb") as file:
        file.write(start)
        file.truncate(900 << 20)
    assert "not a pprof profile" in kit.run("report", "big", status=1, **LITTLE_MEMORY).stderr


@pytest.mark.parametrize("words", ["report /dev/zero", "report -", "dcpicat /dev/zero",
                                   "diff /dev/zero /dev/zero"])
def test_input_without_an_end(kit, words):
    with open("/dev/zero", "rb") as zeroes:
        result = kit.run(*words.split(), status=1, stdin=zeroes, **LITTLE_MEMORY)
    assert "not a pprof profile" in result.stderr


def test_files_in_a_database(kit):
    database = shutil.copytree(FIXTURES / "database-1", kit.dir / "db")
    victim = profile_files(database, "_kernel_*")[0]
    for path in (victim, victim.with_name(".summary")):
        path.write_bytes(bomb(b"\0"))
    assert faults_counted(kit, status=1, **LITTLE_MEMORY) == 1234
