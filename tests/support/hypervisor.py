"""What a hypervisor takes from this machine's CPUs, which no marker can keep from a test."""
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

CPUS = os.cpu_count()
CALM_PART = 0.03  # of all CPUs' time
PROBE_SECONDS = 0.5


def stolen_seconds():
    """Since the boot, of all CPUs together."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


@dataclass
class Theft:
    """Counts from its creation."""
    began: float = field(default_factory=time.monotonic)
    before: float = field(default_factory=stolen_seconds)

    def seconds(self):
        return stolen_seconds() - self.before

    def is_slight(self):
        elapsed = max(time.monotonic() - self.began, PROBE_SECONDS)
        return self.seconds() <= CALM_PART * CPUS * elapsed

    def __str__(self):
        return f"{self.seconds():.2f} s stolen in {time.monotonic() - self.began:.2f} s"


def _is_calm():
    """Nothing is stolen from a CPU that has no work, so this gives it some, and wakes it often."""
    theft = Theft()
    while (now := time.monotonic()) < theft.began + PROBE_SECONDS:
        while time.monotonic() < now + 0.001:
            pass
        time.sleep(0.0002)
    return theft.is_slight()


class Patience:
    """A crowded host comes in spells. This waits them out between tests, for a limited time."""

    def __init__(self, seconds):
        self.left = seconds
        self.theft = Theft()

    def wait_for_calm(self):
        if self.theft.is_slight():
            return
        while self.left > 0:
            self.left -= PROBE_SECONDS
            if _is_calm():
                return
