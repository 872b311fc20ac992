"""A whole machine for tests: Debian's kernel under QEMU's software emulation, with no network.

Tests may profile everything in it and change any setting. A boot is slow, so run many steps in one,
from a module-scoped fixture, and mark its tests `guest`, since it needs a CPU to itself:

    results = guest.run(tmp_path, {"step": "profkit sample -- spin"}, programs=[spin])
    assert "spin" in results["step"].check().stderr

Steps run in order, as root, under busybox's `sh -e`, in /work. `as_user COMMAND...` and
`as_other COMMAND...` run a command as one of two ordinary users.
"""
import fcntl
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import IS_X86, missing, require
from programs import PROFKIT, ROOT, compile_program

QEMU = "qemu-system-x86_64"
# With a thread for each CPU, QEMU 7.2 can keep its translation of code that another CPU rewrites
# meanwhile. The kernel patches itself through a breakpoint when perf starts, and then loops on it.
EMULATOR = "tcg,thread=single"
KERNEL_PACKAGE = "linux-image-cloud-amd64"
KERNEL_ARGUMENTS = " ".join([
    "console=ttyS0 earlyprintk=ttyS0",  # a boot that fails shows how far it came
    "panic=-1 mitigations=off cryptomgr.notests",
    "tsc=reliable",  # else every look at the clock is a system call and an emulated device
    "no_timer_check",  # on a busy host the ticks come late, and the kernel gives up on its timer
])
KERNEL_HZ = 250
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "profkit-tests"
RAM_DISK_MODULE = CACHE / "brd.ko"  # of that kernel; /lib/brd.ko in the guest

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/usr/bin:/bin HOME=/work
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 1777 /tmp /work /out
dmesg -n 4
hostname guest
ip link set lo up
cd /work
for step in /steps/*; do
    result=/results/${step##*/}
    echo "starting step ${step##*/}"
    sh -e $step </dev/null >$result.stdout 2>$result.stderr
    echo $? >$result.status
done
stty -F /dev/ttyS1 raw
tar -czf /dev/ttyS1 -C / results out
reboot -f
"""
USERS = {"root": 0, "user": 1000, "other": 1001, "nobody": 65534}


@dataclass
class Step:
    status: int
    stdout: str
    stderr: str

    def check(self, status=0):
        assert self.status == status, f"exit {self.status}: {self.stdout}\n{self.stderr}"
        return self


class Results(dict):
    """A Step for each name. `files` is a copy of what the steps left in /out."""
    files: Path


def _download_kernel():
    depends = subprocess.run(["apt-cache", "depends", KERNEL_PACKAGE], capture_output=True,
                             text=True).stdout
    package = re.search(r"Depends: (linux-image-\S+)", depends)
    if not package:
        missing(f"apt does not know {KERNEL_PACKAGE}; run apt-get update")
    with tempfile.TemporaryDirectory(dir=CACHE) as directory:
        download = subprocess.run(["apt-get", "download", package[1]], cwd=directory,
                                  capture_output=True, text=True)
        if download.returncode != 0:
            missing(f"cannot download {package[1]}: {download.stderr.strip()}")
        subprocess.run("dpkg-deb --fsys-tarfile *.deb | tar -x --wildcards ./boot '*/brd.ko*'",
                       shell=True, cwd=directory, check=True)
        next(Path(directory).glob("boot/vmlinuz-*")).rename(CACHE / "vmlinuz")
        next(Path(directory).rglob("brd.ko*")).rename(RAM_DISK_MODULE)


def kernel_image():
    """Downloaded and unpacked once; never installed."""
    require("apt-get", "dpkg-deb")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not RAM_DISK_MODULE.exists():
            _download_kernel()
    return CACHE / "vmlinuz"


def place(root, path):
    target = root / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _add_file(root, source, path):
    """Copies a file and the libraries that it needs."""
    shutil.copy(source, place(root, path))
    listing = subprocess.run(["ldd", source], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        if not place(root, library).exists():
            shutil.copy(library, place(root, library))


def add_script(root, path, text):
    place(root, path).write_text(text)
    place(root, path).chmod(0o755)


def add_users(root):
    place(root, "/etc/passwd").write_text(
        "".join(f"{name}:x:{uid}:{uid}::/work:/bin/sh\n" for name, uid in USERS.items()))
    place(root, "/etc/group").write_text(
        "".join(f"{name}:x:{uid}:\n" for name, uid in USERS.items()))
    for name in ("user", "other"):
        add_script(root, f"/usr/local/bin/as_{name}",
                   f"#!/bin/sh\nexec su -p -s /bin/sh -c 'exec \"$0\" \"$@\"' -- {name} \"$@\"\n")


def _make_initramfs(directory, steps, programs, files):
    root = directory / "root"
    for name in ("proc", "sys", "dev", "tmp", "work", "out", "results"):
        (root / name).mkdir(parents=True)
    _add_file(root, shutil.which("busybox"), "/bin/busybox")
    _add_file(root, PROFKIT, "/usr/local/bin/profkit")
    shutil.copy(RAM_DISK_MODULE, place(root, "/lib/brd.ko"))
    for program in programs:
        _add_file(root, shutil.which(program) or program, f"/usr/local/bin/{Path(program).name}")
    for path, source in files.items():
        _add_file(root, source, path)
    add_users(root)
    add_script(root, "/init", INIT)
    for index, script in enumerate(steps.values()):
        add_script(root, f"/steps/{index:03}", script)
    pack_initramfs(root)


def pack_initramfs(root):
    subprocess.run("chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initramfs",
                   shell=True, cwd=root, check=True)
    shutil.rmtree(root)


def _clock_arguments(directory):
    """Tells the kernel the rate of its TSC, which is the host's.

    Left to itself it measures that against the PIT, and on a busy host it can come out a hundred
    times too low. The guest's clocks then run that much too fast, and its watchdogs fire.
    """
    meter = compile_program(directory, str(ROOT / "tests/support/tsc_khz.c"))
    khz = int(subprocess.run([meter], stdout=subprocess.PIPE, check=True).stdout)
    return f"tsc_early_khz={khz} lpj={khz * 1000 // KERNEL_HZ}"


def _command(directory, kernel, numa_nodes):
    command = [QEMU, "-accel", EMULATOR, "-cpu", "max,la57=off", "-smp", "2,sockets=2", "-m", "1G",
               "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
               "-serial", "file:console", "-serial", "file:results.tar.gz",
               "-kernel", kernel, "-initrd", "initramfs",
               "-append", f"{KERNEL_ARGUMENTS} {_clock_arguments(directory)}"]
    for node in range(2 if numa_nodes else 0):
        command += ["-object", f"memory-backend-ram,id=memory{node},size=512M",
                    "-numa", f"node,nodeid={node},cpus={node},memdev=memory{node}"]
    return command


def boot(directory, command, timeout):
    console = directory / "console"
    try:
        subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, timeout=timeout,
                       check=True)
    except subprocess.TimeoutExpired:
        pytest.fail(f"the guest did not finish in {timeout} s:\n{_text(console)}")
    assert (directory / "results.tar.gz").stat().st_size, _text(console)


def _text(path):
    return path.read_text(errors="surrogateescape")


def run(directory, steps, programs=(), files=None, numa_nodes=False, timeout=400):
    """Boots two CPUs, runs `steps` (name -> script) and returns their Results.

    `directory` is empty scratch space. `programs` go on the guest's PATH, as profkit does, and
    `files` maps guest paths to files here. `numa_nodes` gives each CPU a node of its own.
    """
    if not IS_X86:
        pytest.skip("the guest is an x86-64")
    require(QEMU, "busybox", "cpio")
    kernel = kernel_image()
    _make_initramfs(directory, steps, programs, files or {})
    boot(directory, _command(directory, kernel, numa_nodes), timeout)
    return read_results(directory, steps)


def read_results(directory, steps):
    with tarfile.open(directory / "results.tar.gz") as archive:
        archive.extractall(directory)
    results = Results()
    results.files = directory / "out"
    for index, name in enumerate(steps):
        status, stdout, stderr = (_text(directory / "results" / f"{index:03}.{part}")
                                  for part in ("status", "stdout", "stderr"))
        results[name] = Step(int(status), stdout, stderr)
    return results
