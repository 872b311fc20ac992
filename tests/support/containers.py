"""Runs a target in namespaces of its own."""
import os

import pytest

from harness import require


def contained(kit, script):
    """A command that runs `script` in its own mount and PID namespaces."""
    require("unshare")
    command = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        command += ["--map-root-user"]
    if kit.execute(*command, "true", status=None).returncode:
        pytest.skip("namespaces cannot be made here")
    return [*command, "sh", "-ec", script]
