"""dcpid's scopes, its control socket, and what its database survives."""
import os
import random
import re
import resource
import shutil
import signal
import socket
import stat
import time

import pytest

from dcpi_support import (EVERY_FAULT, Daemon, Faults, assert_shares, by_procedure, epochs_of,
                          faults_counted, parse_dcpicat, profile_files)
from harness import require_root, wait_until

NO_PERF = ("perf_event_open",)


def watch(kit, target, *options, **more):
    return Daemon(kit, *EVERY_FAULT, "--pid", target.pid, *options, **more)


def disk_use(database):
    return sum(max(path.stat().st_size, path.stat().st_blocks * 512)
               for path in database.glob("*/*/*"))


@pytest.mark.sanitize
@pytest.mark.threads
def test_flush_epoch_status_and_quit(kit):
    target = Faults(kit)
    daemon = watch(kit, target, database="d" * 120)
    env = {"DCPIDB": str(daemon.database)}
    for total in (100, 200):
        target.take(100)
        kit.run("dcpiflush", env=env)
        assert faults_counted(kit, database=daemon.database) == total
    second = kit.run("dcpiepoch", env=env).stdout.strip()
    target.take(7)
    status = daemon.status()
    assert (status["pid"], str(status["epoch"]), status["samples"], status["lost"]) == (
        daemon.process.pid, second, 207, 0)
    kit.run("dcpiquit", env=env)
    assert daemon.process.wait() == 0
    assert epochs_of(daemon.database)[1] == second
    assert [faults_counted(kit, "-epoch", name, database=daemon.database)
            for name in epochs_of(daemon.database)] == [200, 7]
    target.take(1)


@pytest.mark.sanitize
@pytest.mark.parametrize("ending", [
    "signal", "target", pytest.param("duration", marks=pytest.mark.alone)])
def test_every_ending_writes_the_samples(kit, ending):
    target = Faults(kit)
    daemon = watch(kit, target, "--flush-every", 0.05, "--epoch-every", 0.2,
                   *(("--duration", 2) if ending == "duration" else ()))
    target.take(30)
    holding_them = str(daemon.status()["epoch"])
    wait_until(lambda: any(name > holding_them for name in epochs_of(daemon.database)),
               "a later epoch")
    assert faults_counted(kit) == 30
    target.take(3)
    if ending != "duration":
        (daemon if ending == "signal" else target).process.terminate()
    assert daemon.process.wait(30) == 0
    assert faults_counted(kit) == 33


@pytest.mark.parametrize("deny", [(), NO_PERF], ids=["perf", "ptrace"])
def test_a_command_keeps_its_input_output_and_status(kit, deny):
    result = kit.run("dcpid", "db", "--", "sh", "-c", "cat; ls /proc/$$/fd; exit 7", input="text\n",
                     status=7, deny=deny)
    assert result.stdout.split() == ["text", "0", "1", "2"]
    kit.run("dcpid", "db", "--", "sh", "-c", "kill -SEGV $$", status=139, deny=deny)


@pytest.mark.parametrize("deny", [(), pytest.param(NO_PERF, marks=pytest.mark.alone)],
                         ids=["perf", "ptrace"])
def test_an_ordinary_user_samples_a_process(kit, deny):
    script = f"read go; {kit.build('dcpi/shares.c')} 1.5"
    target = kit.spawn("sh", "-c", script, unprivileged=True)
    daemon = Daemon(kit, "--pid", target.pid, "--epoch-every", 0.5, unprivileged=True, deny=deny)
    assert daemon.status()["source"] == ("ptrace" if deny else "perf")
    truth = target.communicate("go\n")[0]
    assert daemon.process.wait(30) == 0
    report = kit.run("dcpiprof", "-db", "db", "-epoch", "all").stdout
    assert by_procedure(report).keys() >= {"half", "third", "fifth"}
    samples = sum(by_procedure(report)[name].samples for name in ("half", "third", "fifth"))
    assert 1300 < samples < 1650, truth


@pytest.mark.alone  # stops come on time only while dcpid has a CPU
def test_shares_without_perf(kit):
    result = kit.run("dcpid", "db", "--", kit.build("dcpi/shares.c"), 3, deny=NO_PERF)
    assert "through ptrace" in result.stderr
    assert_shares(kit.run("dcpiprof", "-db", "db").stdout, result.stdout, points=8)
    assert "only cpu_clock" in kit.run("dcpid", *EVERY_FAULT, "db", "--", "true", deny=NO_PERF,
                                       status=1).stderr


@pytest.mark.sanitize
def test_running_children_are_followed_and_strangers_are_not(kit):
    program = kit.build("dcpi/faults.c")
    (kit.dir / "parent").write_text(f"#!/bin/sh\n{program}\necho 5 | {program}\n")
    (kit.dir / "parent").chmod(0o755)
    target, stranger = Faults(kit, kit.dir / "parent"), Faults(kit)
    daemon = watch(kit, target)
    stranger.take(1000)
    target.take(60)
    target.process.communicate()
    assert daemon.process.wait(30) == 0
    assert faults_counted(kit) == faults_counted(kit, "--process", "faults") == 65
    assert "no samples" in kit.run("dcpiprof", "-db", "db", "--process", "fault", status=1).stderr


@pytest.mark.sanitize
def test_labels_separate_runs_and_reach_children(kit):
    program, label = kit.build("dcpi/faults.c"), f"{kit.profkit} dcpilabel -db db"
    script = (f"echo 1 | {program}; {label} 'a/b c' sh -c 'echo 20 | {program}'; "
              f"echo 300 | {label} two {program}; {label} two sh -c 'exit 5'")
    kit.run("dcpid", *EVERY_FAULT, "db", "--", "sh", "-c", script, status=5)
    assert [faults_counted(kit, "-label", name) for name in ("", "a/b c", "two")] == [1, 20, 300]
    files = profile_files(kit.dir / "db", "faults*")
    assert [profile.get("label") for profile in parse_dcpicat(kit.run("dcpicat", *files).stdout)
            ] == [None, "a/b c", "two"]


def test_labels_without_perf(kit):
    script = f"{kit.profkit} dcpilabel -db db one sh -c '{kit.build('dcpi/shares.c')} 0.2; true'"
    kit.run("dcpid", "db", "--", "sh", "-c", script, deny=NO_PERF)
    assert "half" in by_procedure(kit.run("dcpiprof", "-db", "db", "-label", "one").stdout)
    assert " half " not in kit.run("dcpiprof", "-db", "db", "-label", "", status=None).stdout


@pytest.mark.sanitize
def test_one_daemon_a_database_and_odd_clients(kit):
    target = Faults(kit)
    daemon = watch(kit, target)
    refusal = kit.run("dcpid", "db", "--", "touch", "ran", status=1).stderr
    assert f"another dcpid (pid {daemon.process.pid})" in refusal
    assert "would not see" in kit.run("dcpilabel", "-db", "db", "x", "touch", "ran",
                                      status=1).stderr
    assert not (kit.dir / "ran").exists()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as silent, \
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as garbled:
        for client in (silent, garbled):
            client.connect(str(daemon.database / ".control"))
        garbled.send(b"\xff" * 5000)
        assert b"does not know" in garbled.recv(1000)
        target.take(9)
        daemon.quit()
    assert faults_counted(kit) == 9


def test_only_the_owner_and_root_are_obeyed(kit):
    require_root()
    daemon = watch(kit, Faults(kit), "--readable-by", "all")
    assert "own user and root" in daemon.control("quit", unprivileged=True, status=1).stderr
    (daemon.database / ".control").chmod(0o666)
    assert "own user and root" in daemon.control("quit", unprivileged=True, status=1).stderr
    daemon.quit()


@pytest.mark.parametrize("options, umask, file_mode, directory_mode", [
    ((), 0, 0o600, 0o700), (("--readable-by", "group"), 0o77, 0o640, 0o750),
    (("--readable-by", "all"), 0o77, 0o644, 0o755)])
def test_file_modes(kit, options, umask, file_mode, directory_mode):
    kit.run("dcpid", *EVERY_FAULT, *options, "db", "--", "true", umask=umask)
    paths = [kit.dir / "db", *(kit.dir / "db").rglob("*")]
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths
            if path.name != ".lock"} == {(True, directory_mode), (False, file_mode)}


def test_a_hundred_kills_lose_and_double_nothing(kit):
    chance = random.Random(6)
    target = Faults(kit)
    stored = 0
    for _ in range(100):
        daemon = watch(kit, target, "--no-lines", "--flush-every", 0.01, "--epoch-every", 0.02)
        flushed, unflushed = chance.randrange(1, 300), chance.randrange(1, 3000)
        target.take(flushed)
        daemon.control("flush")
        target.begin(unflushed)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(str(daemon.database / ".control"))
            time.sleep(chance.uniform(0, 0.005))
            client.send(chance.choice([b"flush", b"epoch", b"quit"]))
            time.sleep(chance.uniform(0, 0.002))
            daemon.process.kill()
        assert daemon.process.wait() in (-signal.SIGKILL, 0)
        target.finish()
        before, stored = stored, faults_counted(kit)
        assert flushed <= stored - before <= flushed + unflushed
    profiles = parse_dcpicat(kit.run("dcpicat", *profile_files(kit.dir / "db", "faults-*")).stdout)
    assert sum(profile["events"][0].total for profile in profiles) == stored


@pytest.mark.sanitize
@pytest.mark.parametrize("damage", [lambda data: data[:len(data) // 2], lambda data: b"",
                                    lambda data: data[:40] + bytes([data[40] ^ 1]) + data[41:]],
                         ids=["cut", "empty", "flipped"])
def test_a_corrupt_file_is_named_and_skipped(kit, damage):
    for count in (5, 60):
        kit.run("dcpid", *EVERY_FAULT, "db", "--", kit.build("dcpi/faults.c"), input=f"{count}\n")
    broken, good = profile_files(kit.dir / "db", "faults-*")
    broken.write_bytes(damage(broken.read_bytes()))
    for tool in ("dcpiprof", "dcpiprof", "dcpitopcounts"):
        result = kit.run(tool, "-db", "db", "-epoch", "all", status=1)
        assert result.stderr.count("\n") == 1 and broken.name in result.stderr
        assert re.search(r"^ +60 .* touch ", result.stdout, re.M)
    result = kit.run("dcpicat", broken, good, status=1)
    assert str(broken) in result.stderr and len(parse_dcpicat(result.stdout)) == 1
    assert broken.name in kit.run("report", "db", "-epoch", "all", status=1).stdout


@pytest.mark.sanitize
def test_a_summary_is_only_a_cache(kit):
    for count in (5, 60):
        kit.run("dcpid", *EVERY_FAULT, "db", "--", kit.build("dcpi/faults.c"), input=f"{count}\n")
    summary = sorted((kit.dir / "db").glob("*/*/.summary"))[0]
    original = summary.read_bytes()
    report = kit.run("dcpiprof", "-db", "db", "-epoch", "all").stdout
    for spoil in (summary.unlink, lambda: summary.write_bytes(original[:-9])):
        spoil()
        assert kit.run("dcpiprof", "-db", "db", "-epoch", "all").stdout == report
        assert summary.stat().st_size == pytest.approx(len(original), rel=0.2)
    profile_files(kit.dir / "db", "faults-*")[0].unlink()
    assert faults_counted(kit) == 60


def old_epochs(kit, *days):
    """Copies of one real epoch, that many days old."""
    kit.run("dcpid", *EVERY_FAULT, "db", "--", "true")
    [real] = (kit.dir / "db").glob("2*")
    names = [time.strftime("%Y%m%d%H%M", time.gmtime(time.time() - age * 86400)) for age in days]
    copies = [shutil.copytree(real, kit.dir / "db" / name) for name in names]
    shutil.rmtree(real)
    return copies


@pytest.mark.sanitize
def test_retention_removes_only_what_dcpid_wrote(kit):
    shared, linked, plain, young, *_ = old_epochs(kit, 60, 50, 40, 30, 3, 2)
    [host] = shared.iterdir()
    theirs = [host / "notes.txt", host / "saved.pb.gz", shared / "more" / "x",
              kit.dir / "db" / "README"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    elsewhere = linked.rename(kit.dir / "elsewhere")
    linked.symlink_to(elsewhere)
    kit.run("dcpid", "db", "--", "true")
    assert sorted(path for path in shared.rglob("*") if path.is_file()) == sorted(theirs[:3])
    assert theirs[3].exists() and list(elsewhere.glob("*/*.pb.gz"))
    assert (plain.exists(), young.exists()) == (False, True)


def test_the_last_three_epochs_outlive_their_age(kit):
    *_, before_last, last = old_epochs(kit, 9, 8, 7, 6)
    for minutes in (3, 2):
        empty = time.strftime("%Y%m%d%H%M", time.gmtime(time.time() - minutes * 60))
        (kit.dir / "db" / empty / "host").mkdir(parents=True)
    stderr = kit.run("dcpid", "--retain", 0.5, "db", "--", "true").stderr
    assert epochs_of(kit.dir / "db")[:-3] == [before_last.name, last.name]
    assert stderr.count("as --retain asks") == 2


def test_saving_keeps_samples_that_the_database_let_go(kit):
    script = f"echo 50 | {kit.build('dcpi/faults.c')}; {kit.profkit} dcpiepoch -db db; /bin/true"
    stderr = kit.run("dcpid", *EVERY_FAULT, "--max-size", 1, "--save", "run.pb.gz", "db", "--",
                     "sh", "-c", script).stderr
    assert "as --max-size asks" in stderr
    assert by_procedure(kit.run("dcpiprof", "run.pb.gz").stdout)["touch"].samples == 50


@pytest.mark.sanitize
@pytest.mark.threads
def test_max_size_removes_the_oldest(kit):
    epochs = old_epochs(kit, *range(10, 0, -1))
    limit = disk_use(kit.dir / "db") * 55 // 100
    kit.run("dcpid", *EVERY_FAULT, "--max-size", limit, "db", "--", "true")
    assert limit * 0.7 < disk_use(kit.dir / "db") <= limit
    kept = [epoch.exists() for epoch in epochs]
    assert kept == sorted(kept)
    kit.run("dcpid", *EVERY_FAULT, "--max-size", "1K", "db", "--", "true")
    assert len(epochs_of(kit.dir / "db")) == 1


@pytest.mark.sanitize
@pytest.mark.threads
def test_failed_writes_are_tried_again(kit):
    target = Faults(kit)
    daemon = watch(kit, target)
    target.take(10)
    daemon.control("flush")
    with daemon.writes_failing():
        target.take(200)
        assert "cannot write" in daemon.control("epoch", status=1).stderr
        assert (faults_counted(kit), daemon.status()["files_waiting"]) == (10, 1)
        target.take(3000)
    assert "being written again" in daemon.quit()
    assert [faults_counted(kit, "-epoch", name) for name in epochs_of(daemon.database)] == [
        210, 3000]


def test_a_full_ring_is_reported(kit):
    target = Faults(kit)
    daemon = watch(kit, target)
    os.kill(daemon.process.pid, signal.SIGSTOP)
    target.take(40000)
    os.kill(daemon.process.pid, signal.SIGCONT)
    daemon.control("flush")
    for cpu in os.sched_getaffinity(0):  # a ring tells of its losses with its next record
        os.sched_setaffinity(target.pid, {cpu})
        target.take(1)
    daemon.quit()
    report = kit.run("dcpiprof", "-db", "db").stdout
    lost = int(re.search(r"Lost: (\d+) samples \(dropped by the kernel\)", report)[1])
    assert lost + by_procedure(report)["touch"].samples == 40000 + len(os.sched_getaffinity(0))


def test_jit_code_and_the_vdso_have_names(kit):
    pid = kit.run("dcpid", "db", "--", kit.build("dcpi/jit.c")).stdout.strip()
    os.unlink(f"/tmp/perf-{pid}.map")
    assert by_procedure(kit.run("dcpiprof", "-db", "db").stdout)["compiled countdown"].percent > 80
    kit.run("dcpid", "db", "--", "/usr/bin/python3", "-Sc",
            "import time\nfor _ in range(2000000): time.monotonic()")
    assert "[vdso]" in kit.run("dcpiprof", "-db", "db", "-i").stdout


def test_more_threads_than_descriptors(kit):
    script = ("import sys, threading\n"
              "for _ in range(200): threading.Thread(target=threading.Event().wait, daemon=True)"
              ".start()\nprint(flush=True); input(); sum(range(10000000))")
    target = kit.spawn("/usr/bin/python3", "-Sc", script)
    target.stdout.readline()
    daemon = Daemon(kit, "--pid", target.pid,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    target.communicate("\n")
    assert "more descriptors" in daemon.process.communicate(timeout=30)[1]
    assert "python3" in kit.run("dcpiprof", "-db", "db", "-i", "-keep", 50).stdout
