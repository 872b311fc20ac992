"""What dcpid's database and outputs hold after a kill, a full disk or a lost cache."""
import json
import shutil
import signal
import time

import pytest

from dcpi_support import (EVERY_FAULT, Daemon, Faults, by_procedure, epochs_of, faults_counted,
                          profile_files, skip_seconds, with_mishaps)
from programs import ROOT

pytestmark = pytest.mark.sanitize
FIXTURES = ROOT / "tests" / "fixtures"


def watch(kit):
    target = Faults(kit)
    return target, Daemon(kit, *EVERY_FAULT, "--pid", target.pid, "--flush-every", 1e5,
                          "--epoch-every", 1e5, env=with_mishaps(kit))


def seconds_in(kit, database):
    report = json.loads(kit.run("report", database, "--format", "json").stdout)
    return report["duration_ns"] / 1e9


def rate_of_touch(kit, *words):
    """Faults a second, as dcpistats has them."""
    lines = kit.run("dcpistats", "-db", "db", "-set", *words).stdout.splitlines()
    return float(next(line for line in lines if " touch " in line).split()[0])


def remove_summaries(kit):
    for summary in (kit.dir / "db").glob("*/*/.summary"):
        summary.unlink()


def test_idle_time_before_a_kill_counts(kit):
    target, daemon = watch(kit)
    target.take(3000)
    daemon.control("flush")
    skip_seconds(kit, 3000)
    daemon.control("flush")
    daemon.process.kill()
    daemon.process.wait()
    assert seconds_in(kit, "db") == pytest.approx(3000, abs=60)
    assert rate_of_touch(kit, "all") == pytest.approx(1, rel=0.06)
    [one_file] = profile_files(kit.dir / "db", "faults-*")
    assert seconds_in(kit, one_file) == seconds_in(kit, "db")
    assert rate_of_touch(kit, *profile_files(kit.dir / "db")) == pytest.approx(1, rel=0.06)


def test_an_idle_epoch_outlives_its_summary(kit):
    target, daemon = watch(kit)
    target.take(3000)
    daemon.control("epoch")
    skip_seconds(kit, 3000)
    daemon.quit()
    remove_summaries(kit)
    assert seconds_in(kit, "db") == pytest.approx(3000, abs=60)
    assert rate_of_touch(kit, "all") == pytest.approx(1, rel=0.06)


def test_time_whose_samples_could_not_be_written_does_not_count(kit):
    target, daemon = watch(kit)
    target.take(10)
    daemon.control("flush")
    [profile] = profile_files(kit.dir / "db", "faults-*")
    kept = profile.rename(kit.dir / "kept")
    profile.mkdir()
    target.take(10)
    skip_seconds(kit, 3000)
    daemon.control("flush", status=1)
    profile.rmdir()
    kept.rename(profile)
    assert seconds_in(kit, "db") < 1000


def test_a_flush_that_a_kill_cut_short_is_told_of(kit):
    target, daemon = watch(kit)
    daemon.control("flush")
    target.take(10)
    (kit.dir / "die-in-rename").symlink_to("epoch.header")
    daemon.control("flush", status=1)
    assert "is unfinished" in kit.run("dcpiprof", "-db", "db").stdout
    assert faults_counted(kit) == 10


def test_a_damaged_header_is_named(kit):
    kit.run("dcpid", *EVERY_FAULT, "db", "--", kit.build("dcpi/faults.c"), input="5\n")
    [header] = (kit.dir / "db").glob("*/*/epoch.header")
    header.write_bytes(header.read_bytes()[:-9])
    result = kit.run("dcpiprof", "-db", "db", status=1)
    assert "epoch.header" in result.stderr and by_procedure(result.stdout)["touch"].samples == 5


def test_version_2_still_reads(kit):
    shutil.copytree(FIXTURES / "database-2", kit.dir / "db")
    assert faults_counted(kit) == 1200
    assert seconds_in(kit, "db") == pytest.approx(600, abs=1)


def test_the_idle_epoch_of_version_1_keeps_its_length(kit):
    shutil.copytree(FIXTURES / "database-1-idle", kit.dir / "db")
    assert faults_counted(kit) == 1200
    assert seconds_in(kit, "db") == pytest.approx(600, abs=1)


@pytest.mark.parametrize("mishap", ["die-in-fsync", "die-in-rename"])
def test_a_kill_leaves_no_unfinished_file_for_long(kit, mishap):
    target, daemon = watch(kit)
    daemon.control("flush")
    target.take(10)
    (kit.dir / mishap).symlink_to("faults")
    (kit.dir / "faults").touch()
    daemon.control("flush", status=1)
    assert daemon.process.wait() == -signal.SIGKILL
    if mishap == "die-in-rename":
        kit.run("dcpid", "db", "--", "true")
    assert not list((kit.dir / "db").rglob(".writing-*"))


@pytest.mark.threads
def test_the_run_is_saved_though_the_database_cannot_be_written(kit):
    target = Faults(kit)
    daemon = Daemon(kit, *EVERY_FAULT, "--pid", target.pid, "--save", "run.pb.gz", "--html", "page")
    target.take(5)
    daemon.control("flush")
    [epoch] = epochs_of(daemon.database)
    [host] = (daemon.database / epoch).iterdir()
    host.rename(kit.dir / "away")
    host.touch()
    target.take(60)
    daemon.control("epoch", status=1)
    target.take(700)
    daemon.process.terminate()
    assert "cannot write" in daemon.process.communicate()[1] and daemon.process.returncode == 1
    assert by_procedure(kit.run("dcpiprof", "run.pb.gz").stdout)["touch"].samples == 765
    assert (kit.dir / "page").stat().st_size


def test_the_run_is_saved_when_the_disk_of_the_database_fills(kit):
    mount = "mkdir small; mount -t tmpfs -o size=256k none small"
    if kit.execute("unshare", "-m", "sh", "-ec", mount + "; umount small; rmdir small",
                   status=None).returncode:
        pytest.skip("a file system cannot be mounted here")
    script = f"echo 50 | {kit.build('dcpi/faults.c')}; cat /dev/zero >small/fill"
    stderr = kit.execute("unshare", "-m", "sh", "-ec", mount + '; exec "$@"', "sh", kit.profkit,
                         "dcpid", *EVERY_FAULT, "--save", "run.pb.gz", "small/db", "--", "sh", "-c",
                         script, status=1).stderr
    assert "No space left" in stderr
    assert by_procedure(kit.run("dcpiprof", "run.pb.gz").stdout)["touch"].samples == 50


@pytest.mark.parametrize("limit", [("--retain", 1), ("--max-size", 1)], ids=["age", "size"])
def test_the_epochs_of_other_hosts_are_never_removed(kit, limit):
    kit.run("dcpid", *EVERY_FAULT, "first", "--", "true")
    [own] = (kit.dir / "first").glob("2*/*")
    for days in range(50, 56):
        began = time.gmtime(time.time() - days * 86400)
        epoch = kit.dir / "db" / time.strftime("%Y%m%d%H%M", began)
        for host in (own.name, "elsewhere"):
            shutil.copytree(own, epoch / host)
    theirs = sorted((kit.dir / "db").glob("*/elsewhere/*"))
    stderr = kit.run("dcpid", *limit, "db", "--", "true").stderr
    assert sorted((kit.dir / "db").glob("*/elsewhere/*")) == theirs
    assert not (epoch / own.name).exists() and stderr.count("other hosts") == 1


def test_a_renamed_host_is_told_that_its_old_epochs_do_not_count(kit):
    kit.run("dcpid", *EVERY_FAULT, "db", "--", "true")
    [own] = (kit.dir / "db").glob("2*/*")
    own.rename(own.with_name("before"))
    assert "other hosts" in kit.run("dcpid", "--max-size", "1G", "db", "--", "true").stderr
