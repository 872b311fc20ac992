"""Debian for arm64 under QEMU's emulation, with no network, on a CPU that signs return addresses.

Its clock counts instructions, one a nanosecond. So to its programs it is as fast as a small real
machine, however slow the emulation and however busy the host, and the tests keep their bounds.

It is used as guest.py is. Its steps run under Debian's own `sh -e`, in a copy of the checkout's
tests, where the cross-build stands as build/.
"""
import fcntl
import lzma
import shutil
import subprocess
from pathlib import Path

import guest
from harness import require
from programs import ROOT

QEMU = "qemu-system-aarch64"
BUILD = ROOT / "build-arm64"
KERNELS = {"4k": "linux-image-cloud-arm64", "16k": "linux-image-6.12-arm64-16k"}
KERNEL_NAMES = {"4k": "*-cloud-arm64", "16k": "*-arm64-16k"}
# Those that a kernel has not built in, each after what it needs.
MODULES = ("virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk "
           "crc16 crc32c_generic mbcache jbd2 ext4 unix_diag inet_diag tcp_diag").split()
CACHE = guest.CACHE / "arm64"

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod $module; done
mount -t ext4 /dev/vda /disk
cp -a /over/. /disk
cp /bin/busybox /disk/sbin
mount --move /dev /disk/dev
exec switch_root /disk /start
"""
START = """#!/bin/sh
export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin HOME=/tmp
mount() { busybox mount "$@"; }
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mkdir /out /results
chmod 1777 /tmp /out
busybox ip link set lo up
busybox sysctl -qw kernel.perf_event_paranoid=2
ln -s /usr/lib/jvm/java-17*/bin/* /usr/bin
cd /work
for step in /steps/*; do
    echo "starting step ${step##*/}"
    sh -e $step </dev/null >/results/${step##*/}.stdout 2>/results/${step##*/}.stderr
    echo $? >/results/${step##*/}.status
done
stty -F /dev/ttyS0 raw
busybox tar -czf /dev/ttyS0 -C / results out
busybox reboot -f
"""


def _unpack(name, *packages):
    subprocess.run([ROOT / "scripts/unpack-arm64", CACHE / name, *packages], check=True)
    return CACHE / name


def _disk():
    packages = subprocess.run([ROOT / "scripts/list-packages", "arm64", "arm64-guest"], check=True,
                              stdout=subprocess.PIPE, text=True).stdout.split()
    root, disk = _unpack("system", *packages), CACHE / "disk"
    if not disk.exists() or disk.stat().st_mtime < (root / ".packages").stat().st_mtime:
        # No package's script has run, and the emulated Python would take minutes over this.
        subprocess.run(["/usr/bin/python3", "-m", "compileall", "-qq", "-s", root, "-p", "/",
                        root / "usr/lib/python3.11", root / "usr/lib/python3"])
        subprocess.run(["/sbin/mke2fs", "-qF", "-t", "ext4", "-b", "4096", "-d", root,
                        CACHE / "new", "4G"], check=True)
        (CACHE / "new").rename(disk)
    return disk


def make_initramfs(directory, kernels, pages, steps, files):
    root = directory / "root"
    over = root / "over"
    for name in "dev", "disk":
        (root / name).mkdir(parents=True)
    shutil.copy(kernels / "bin/busybox", guest.place(root, "/bin/busybox"))
    modules = next((kernels / "lib/modules").glob(KERNEL_NAMES[pages]))
    for index, name in enumerate(MODULES):
        for path in modules.rglob(f"{name}.ko*"):
            data = path.read_bytes()
            guest.place(root, f"/modules/{index:02}.ko").write_bytes(
                lzma.decompress(data) if path.suffix == ".xz" else data)
    guest.add_script(root, "/init", INIT)
    guest.add_script(over, "/start", START)
    guest.add_users(over)
    # Debian's su needs the settings that the packages' scripts would have written.
    guest.add_script(over, "/usr/local/bin/as_user",
                     '#!/bin/sh\nexec setpriv --reuid=user --regid=user --clear-groups "$@"\n')
    for index, script in enumerate(steps.values()):
        guest.add_script(over, f"/steps/{index:03}", script)
    shutil.copytree(ROOT / "tests", over / "work/tests")
    shutil.copytree(ROOT / "packages", over / "work/packages")
    programs = [BUILD / "profkit", *(path for path in (BUILD / "tests/unit").iterdir()
                                     if path.is_file() and not path.name.endswith("_test"))]
    built = {f"/work/build/{path.relative_to(BUILD)}": path for path in programs}
    for path, source in {"/work/pytest.ini": ROOT / "pytest.ini", **built, **files}.items():
        shutil.copy(source, guest.place(over, path))
    guest.pack_initramfs(root)


def command(directory, pages, steps, files, cpus=1):
    require(QEMU, "qemu-aarch64", "cpio", "/sbin/mke2fs")
    subprocess.run([ROOT / "scripts/build-arm64", BUILD, "-Dtests=true", "-Dwerror=true"],
                   check=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        kernels, disk = _unpack("kernels", "busybox-static", *KERNELS.values()), _disk()
    make_initramfs(directory, kernels, pages, steps, files)
    return [QEMU, "-machine", "virt", "-accel", "tcg", "-icount", "shift=0",
            "-cpu", "max,pauth-impdef=on,pmu=off,sve=off,sme=off", "-smp", str(cpus), "-m", "2G",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", "file:console",
            "-chardev", "file,id=results,path=results.tar.gz",
            "-device", "pci-serial,chardev=results",
            "-drive", f"file={disk},format=raw,if=virtio,snapshot=on",
            "-kernel", next((kernels / "boot").glob(f"vmlinuz-{KERNEL_NAMES[pages]}")),
            "-initrd", "initramfs",
            "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests"]


def run(directory: Path, pages: str, steps, files=None, cpus=1, timeout=3000):
    """Boots the kernel that has `pages` of KERNELS, and runs `steps` as `guest.run` does.

    Two CPUs take long turns on the one clock, so they suit no test that measures time.
    """
    guest.boot(directory, command(directory, pages, steps, files or {}, cpus), timeout)
    return guest.read_results(directory, steps)
