"""The unwinder's answer at each instruction of a run, against the calls that were made."""
import platform

import pytest

from harness import require
from programs import PROFKIT

NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables -g0"
BUILDS = [("gcc", ""), ("gcc", "-O0"), ("gcc", NO_TABLES), ("gcc", "-static"),
          ("gcc", "-fuse-ld=lld"), ("clang", "")]
if platform.machine() == "aarch64":
    BUILDS += [("gcc", "-mbranch-protection=standard"), ("gcc", "-fomit-frame-pointer"),
               ("gcc", f"-mbranch-protection=pac-ret+leaf+b-key -march=armv8.5-a {NO_TABLES}")]


@pytest.mark.parametrize("cc,flags", BUILDS)
def test_every_stack_is_whole_and_right(kit, cc, flags):
    require(cc)
    # Lazy binding is most of the steps, so one build has it.
    options = [*flags.split(), "-Wl,-z,now"] if flags else []
    program = kit.build("sample/stepped.c", *options, cc=cc)
    result = kit.execute(PROFKIT.parent / "tests/unit/check-steps", 20000, program)
    steps, partial, wrong = map(int, result.stdout.split())
    assert steps > 1000 and (partial, wrong) == (0, 0), result.stderr
