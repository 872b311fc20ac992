"""Other machines, as profkit sees them through fake_machine.c.

Each function gives an `env` for Kit.run. The programs that profkit launches see the real machine.
"""
import os
import tempfile
from pathlib import Path

import pytest

from harness import Kit
from programs import ROOT

ONLINE = "sys/devices/system/cpu/online"
PMUS = "sys/bus/event_source/devices"


def _preload(kit: Kit, files: dict[str, str], **settings: str) -> dict[str, str]:
    root = Path(tempfile.mkdtemp(dir=kit.dir))
    root.chmod(0o755)
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "\n")
    library = kit.build(str(ROOT / "tests/support/fake_machine.c"), "-shared", "-fPIC")
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "FAKE_FILES": str(root), "ASAN_OPTIONS": sanitizer,
            **settings}


def later_cpu() -> int:
    """A CPU that the tests may use, other than CPU 0."""
    return max(os.sched_getaffinity(0)) or pytest.skip("needs two CPUs")


def gvisor(kit: Kit) -> dict[str, str]:
    """No perf, and neither /proc/TID/syscall nor schedstat."""
    return _preload(kit, {}, FAKE_GVISOR="1")


def lxcfs(kit: Kit) -> dict[str, str]:
    """Only CPU 0 is listed as online."""
    return _preload(kit, {ONLINE: "0"})


def many_cpus(kit: Kit, count: int, descriptors: int = 0) -> dict[str, str]:
    """The added CPUs take perf events and rings, and stay idle. `descriptors` fakes the limit."""
    return _preload(kit, {ONLINE: f"0-{count - 1}"}, FAKE_CPUS=str(count),
                    FAKE_DESCRIPTORS=str(descriptors))


def hybrid(kit: Kit) -> dict[str, str]:
    """CPU 0 is a large core and the others are small. Every hardware event counts nanoseconds."""
    return _preload(kit, {f"{PMUS}/cpu_core/type": "4", f"{PMUS}/cpu_core/cpus": "0",
                          f"{PMUS}/cpu_atom/type": "10",
                          f"{PMUS}/cpu_atom/cpus": f"1-{later_cpu()}",
                          f"{PMUS}/software/type": "1"}, FAKE_HYBRID="1")


def kvm_host(kit: Kit) -> dict[str, str]:
    """The target's own code is reported as a guest's, at addresses that the target has mapped."""
    return _preload(kit, {}, FAKE_KVM="1")


def uncounted_filters(kit: Kit) -> dict[str, str]:
    """As before Linux 5.9, /proc/PID/status has no line for the number of seccomp filters."""
    return _preload(kit, {}, FAKE_UNCOUNTED_FILTERS="1")


def crowded(kit: Kit) -> dict[str, str]:
    """profkit is preempted between seizing a thread and interrupting it."""
    return _preload(kit, {}, FAKE_CROWDED="1")


def robbed(kit: Kit, eighths: int) -> dict[str, str]:
    """By the scheduler's counts, a hypervisor takes so much of each thread's time on a CPU."""
    return _preload(kit, {}, FAKE_STOLEN=str(eighths))
