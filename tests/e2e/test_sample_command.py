"""`sample`'s options, exit statuses and messages."""
import os
import re
import shutil
import signal
import uuid
from pathlib import Path

import pytest

from harness import require_root, wait_until
from sampling import Sampled, in_every_mode

pytestmark = pytest.mark.sanitize


def named_copy(kit, name):
    """A busy program under a name that no other process has."""
    return shutil.copy(kit.build("sample/shares.c"), kit.dir / name)


def unique():
    return f"Pkx{uuid.uuid4().hex[:8]}"


def is_sampling(profkit):
    return len(os.listdir(f"/proc/{profkit.pid}/task")) > 1


def test_default_report_is_private_and_named_in_the_summary(kit):
    result = kit.run("sample", "--", kit.build("sample/shares.c"), 0.2)
    [report] = kit.dir.iterdir()
    assert re.fullmatch(r"shares\.[A-Za-z0-9]{6}\.sample\.txt", report.name)
    assert report.stat().st_mode & 0o777 == 0o600
    assert str(report) in result.stderr and "count_to" in result.stderr
    assert result.stdout.startswith("half ")


def test_saved_profile_gives_the_same_report(kit):
    run = Sampled(kit, "--", kit.build("sample/phases.c"), 0.2)
    assert kit.run("report", run.saved).stdout == run.report


def test_runs_through_a_link_with_options_anywhere(kit):
    (kit.dir / "sample").symlink_to(kit.profkit)
    target = kit.spawn(kit.build("sample/shares.c"), 60)
    report = kit.execute(
        kit.dir / "sample", "-mayDie", target.pid, "0.25", "-file", "-", "2.5"
    ).stdout
    assert report.startswith(
        f"Analysis of sampling shares (pid {target.pid}) every 2.5 milliseconds\n"
    )
    assert int(re.search(r"(\d+) Thread_", report).group(1)) == pytest.approx(100, abs=4), report
    assert target.poll() is None


def test_command_keeps_its_input_arguments_and_environment(kit):
    script = 'cat; printf "%s|" "$0" "$@" "$WORD"; echo oops >&2; exit 3'
    result = kit.run(
        "sample",
        "--",
        "sh",
        "-c",
        script,
        "-file",
        "a b",
        "",
        input="in\n",
        env={"WORD": "w"},
        status=3,
    )
    assert result.stdout == "in\n-file|a b||w|"
    assert result.stderr.startswith("oops\n")


@in_every_mode
def test_crash_is_reported_with_its_status(kit, mode):
    run = Sampled(
        kit,
        "--",
        "sh",
        "-c",
        f"{kit.build('sample/shares.c')} 0.1; kill -SEGV $$",
        status=139,
        mode=mode,
    )
    assert run.whole("half") > 0
    assert re.search(r"Thread_(\d+): shares \[\1\]", run.report)


def test_duration_ends_before_the_command(kit):
    profkit = kit.start("sample", 0.1, "-file", "report", "--", "sh", "-c", "read line; exit 4")
    wait_until((kit.dir / "report").exists, "the report")
    assert profkit.poll() is None
    profkit.communicate("go\n")
    assert profkit.returncode == 4


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_ends_the_run_with_a_report(kit, ending):
    target = kit.spawn(kit.build("sample/shares.c"), 60)
    for arguments, status in ([target.pid, 60], 0), (["--", "sleep", 60], 128 + ending):
        profkit = kit.start(
            "sample",
            "-file",
            "-",
            *arguments,
            preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
        )
        wait_until(lambda: is_sampling(profkit), "the run")
        profkit.send_signal(ending)
        assert "Call graph:" in profkit.communicate(timeout=30)[0]
        assert profkit.returncode == status
    assert target.poll() is None


@in_every_mode
def test_attached_target_that_exits_keeps_its_report(kit, mode):
    target = kit.spawn(kit.build("sample/shares.c"), 1, unprivileged=True)
    assert Sampled(kit, target.pid, 100, mode=mode).whole("main", "half") > 0


def test_name_matches_in_part_and_any_case_but_exact_wins(kit):
    name = unique()
    longer = kit.spawn(named_copy(kit, name + "-helper"), 60)
    assert f"(pid {longer.pid})" in Sampled(kit, name.upper()[2:], 0.01).report
    exact = kit.spawn(named_copy(kit, name), 60)
    assert f"(pid {exact.pid})" in Sampled(kit, name, 0.01).report
    message = kit.run("sample", name[1:], status=1).stderr
    assert f"2 processes match '{name[1:]}'" in message
    assert f"{exact.pid}  {kit.dir / name}\n" in message and str(longer.pid) in message


def test_wait_for_a_name(kit):
    name = unique()
    profkit = kit.start("sample", "-wait", name, 0.05, "-file", "-")
    assert "waiting" in profkit.stderr.readline()
    target = kit.spawn(named_copy(kit, name), 60)
    assert f"(pid {target.pid})" in profkit.communicate(timeout=30)[0]


def test_merge_threads(kit):
    run = Sampled(kit, "--merge-threads", "--", kit.build("sample/threads.c"), "idle", 0.1, 5)
    tree = run.report.split("Call graph:\n")[1].split("\n\n")[0]
    assert len(re.findall(r"^    \d", tree, re.M)) == 1


@pytest.mark.alone  # 4 ms can be over before a profkit that waits for a CPU has had a look
@in_every_mode
def test_repeat_adds_up_a_short_command(kit, mode):
    run = Sampled(kit, "--repeat", 40, "--", kit.build("sample/deep.c"), 0.004, 1, mode=mode)
    assert len(re.findall(r"^    \d+ Thread_", run.report, re.M)) == 1
    assert run.count() > run.whole("main", "descend", "bottom") > 80


def test_repeat_ends_at_a_failure(kit):
    result = kit.run("sample", "--repeat", 5, "--", "sh", "-c", "echo x; exit 9", status=9)
    assert result.stdout == "x\n" and "run 1 of 5" in result.stderr


def test_command_in_the_current_directory(kit):
    named_copy(kit, "a.out")
    assert "running ./a.out" in kit.run("sample", "--", "a.out", 0.01).stderr


@pytest.mark.parametrize(
    "arguments,status,message",
    [
        ([], 2, "nothing to sample"),
        (["2147483000"], 1, "there is no process 2147483000"),
        (["99999999999999999999"], 2, "cannot be a process id"),
        (["no-such-name-anywhere"], 1, "no running process is named"),
        (["tsort"], 1, "sample -- tsort"),
        (["tsort", "file.txt"], 2, "sample -- tsort"),
        (["ten", "--", "true"], 2, "DURATION must be a number of seconds above 0, not 'ten'"),
        (["-1", "--", "true"], 2, "not '-1'"),
        (["0", "--", "true"], 2, "not '0'"),
        (["1e30", "--", "true"], 2, "too long"),
        (["1", "nan", "--", "true"], 2, "INTERVAL must be a number"),
        (["1", "0.001", "--", "true"], 2, "at least 0.05"),
        (["1", "1", "1", "--", "true"], 2, "unexpected argument"),
        (["--repeat", "0", "--", "true"], 2, "--repeat takes a whole number"),
        (["--source", "ebpf", "--", "true"], 2, "--source takes perf, ptrace or auto"),
        (["--frobnicate", "--", "true"], 2, "unknown option '--frobnicate'"),
        (["-subst", "one"], 2, "needs OLD NEW"),
        (["--"], 2, "nothing follows"),
        (["--", "no-such-command"], 127, "cannot run no-such-command"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--", "/etc"], 126, "Is a directory"),
        (["-file", "missing/report", "--", "touch", "ran"], 1, "cannot write missing/report"),
        (["--save", "/proc/profile", "--", "touch", "ran"], 1, "cannot write /proc/profile"),
        (["--save", ".", "--", "touch", "ran"], 1, "Is a directory"),
    ],
)
def test_bad_input_gets_one_message(kit, arguments, status, message):
    result = kit.run("sample", *arguments, status=status)
    assert message in result.stderr
    assert len(re.findall(r"^\S", result.stderr, re.M)) == 1
    assert result.stdout == "" and not list(kit.dir.iterdir())


def test_script_without_its_interpreter(kit):
    (kit.dir / "script").write_text("#!/no/such/shell\n")
    (kit.dir / "script").chmod(0o755)
    assert "interpreter" in kit.run("sample", "--", "./script", status=127).stderr


def test_process_of_another_user(kit):
    require_root()
    target = kit.spawn("sleep", 60)
    assert kit.run("sample", target.pid, unprivileged=True, status=1).stderr == (
        f"sample: cannot attach to {target.pid} (sleep): it belongs to user root.\n"
        "        Run as that user or with sudo.\n"
    )


def test_zombie(kit):
    target = kit.spawn("true")
    wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text(), "the exit")
    assert "zombie" in kit.run("sample", target.pid, status=1).stderr


def test_forced_perf_does_not_fall_back(kit):
    result = kit.run("sample", "--source", "perf", "--", "true", deny=["perf_event_open"], status=1)
    assert "a seccomp filter denies perf_event_open" in result.stderr


def test_full_disk_fails_but_keeps_the_other_file(kit):
    result = kit.run(
        "sample", "-file", "/dev/full", "--save", "kept.pb.gz", "--", "sleep", 0.01, status=1
    )
    assert "No space left" in result.stderr
    assert "Call graph:" in kit.run("report", "kept.pb.gz").stdout
