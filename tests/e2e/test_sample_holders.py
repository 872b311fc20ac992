"""What each wait was for and who was in its way, against programs that know it."""
import json
import re
import shutil

import pytest

from harness import require, require_root
from programs import TARGETS
from sampling import Sampled, in_every_mode, in_modes, needs
from timed import as_json, blamed, folded, share_under, wait_named

SECONDS = 0.5


def blocked_by(kit, kind, mode=None, *flags, **options):
    run = Sampled(kit, "--", kit.build("sample/blockers.c", *flags, **options), kind, SECONDS,
                  mode=mode)
    return run, as_json(kit, run.saved)


def check_holders(kit, run):
    """Of 1,400 readings or more, a share's standard error is under 1.2 points."""
    truth = run.measured()
    stacks = folded(kit, run.saved, "--holders", "--focus", "^wait_for$")
    asleep, computing = (share_under(stacks, name) for name in ("hold_asleep", "hold_computing"))
    assert asleep + computing >= 90
    assert share_under(stacks, "after_unlock") < 5
    assert 100 * asleep / (asleep + computing) == pytest.approx(
        100 * truth["hold_asleep"] / sum(truth.values()), abs=5)
    assert "changed hands" not in run.report
    for thread, frames, _ in stacks:
        assert thread == "sleeper" or "hold_asleep" not in frames
        assert thread == "computer" or "hold_computing" not in frames


@pytest.mark.alone
@in_modes(["user", "no_perf"])
@pytest.mark.parametrize("locks", ["apart", "together"])
def test_waiting_goes_to_the_holders_in_their_ratio(kit, mode, locks):
    run = Sampled(kit, "--", kit.build("sample/holders.c"), 4, 4000, locks, mode=mode)
    check_holders(kit, run)
    assert re.match(r"Contention: 1 thread waited .* for mutex cache\.lock\. For \d+% of that it "
                    r"was held in usleep < hold_asleep .*by sleeper \(\d+\)", run.stderr)
    if locks == "apart":
        report = as_json(kit, run.saved)
        assert blamed(wait_named(report, "mutex cache.lock"), "hold_asleep") >= 90
        assert blamed(wait_named(report, "mutex journal_lock"), "hold_computing") >= 90


@pytest.mark.alone
@in_modes(["root"])
def test_holders_are_found_across_a_pid_namespace(kit, mode):
    require("unshare")
    isolate = ["unshare", "--pid", "--fork", *([] if mode == "root" else ["--map-root-user"])]
    if kit.execute(*isolate, "true", status=None, **needs(mode)).returncode:
        pytest.skip("needs namespaces")
    check_holders(kit, Sampled(kit, "--", *isolate, kit.build("sample/holders.c"), 4, 4000,
                               "together", mode=mode))


@pytest.mark.alone
def test_brief_holds_blame_nothing_after_the_unlock_and_warn(kit):
    run = Sampled(kit, "--", kit.build("sample/holders.c"), 3, 50, "together", mode="no_perf")
    stacks = folded(kit, run.saved, "--holders", "--focus", "^wait_for$")
    assert share_under(stacks, "after_unlock") == 0 < share_under(stacks, "hold_computing")
    assert "Locks often changed hands" in run.report


def test_a_join_is_found_across_a_pid_namespace(kit):
    require_root()
    run = Sampled(kit, "--", "unshare", "--pid", "--fork", kit.build("sample/blockers.c"), "join",
                  SECONDS)
    assert blamed(wait_named(as_json(kit, run.saved), r"thread .* \(\d+\)"), "in_the_way") >= 90


@in_every_mode
@pytest.mark.parametrize("kind, title", [
    ("field", r"mutex shards\.locks\[2\]"), ("heap", "mutex 0x[0-9a-f]+"),
    ("timed", "mutex outer"), ("priority", "mutex outer"), ("shared", "mutex 0x[0-9a-f]+"),
    ("reader-behind-writer", "rwlock index_lock"), ("writer-behind-writer", "rwlock index_lock"),
    ("join", r"thread joined \(\d+\)"), ("child", r"child \(any\)"),
    ("flock", "file lock /.*/locked"), ("record-lock", "file lock /.*/locked"),
    ("unix", r"socket UNIX door\.sock"), ("fifo", r"pipe /.*/fifo \(empty\)")])
def test_a_wait_has_its_name_and_its_holder(kit, mode, kind, title):
    wait = wait_named(blocked_by(kit, kind, mode)[1], title)
    assert wait["time_ns"] >= 0.5 * SECONDS * 1e9
    assert blamed(wait, "in_the_way") >= 90


@pytest.mark.parametrize("kind", ["field", "timed", "priority", "join", "reader-behind-writer"])
def test_holders_need_no_symbols_of_the_c_library(kit, kind):
    """A copy with another build id has no debug file."""
    program = kit.build("sample/blockers.c")
    library = re.search(r"=> (\S+/libc\.so\.6)", kit.execute("ldd", program).stdout)[1]
    build_id = re.search(r"Build ID: (\w+)", kit.execute("readelf", "-n", library).stdout)[1]
    with open(library, "rb") as original:
        content = original.read().replace(bytes.fromhex(build_id), bytes(len(build_id) // 2))
    (kit.dir / "libc.so.6").write_bytes(content.replace(b".gnu_debuglink", b".gnu_debugnone"))
    run = Sampled(kit, "--", "env", f"LD_LIBRARY_PATH={kit.dir}", program, kind, SECONDS)
    # Not glibc's `futex_wait`: the kernel has one too.
    assert not run.count("__lll_lock_wait") and not run.count("__futex_abstimed_wait_common")
    wait = wait_named(as_json(kit, run.saved), "(mutex|rwlock|thread) .*")
    assert blamed(wait, "in_the_way") >= 90


def test_a_static_program_has_holders_too(kit):
    report = blocked_by(kit, "field", None, "-static")[1]
    assert blamed(wait_named(report, r"mutex shards\.locks\[2\]"), "in_the_way") >= 90


def test_the_mutex_of_cpp_is_named_by_its_field(kit):
    run = Sampled(kit, "--", kit.build("sample/guarded.cc"), SECONDS)
    wait = wait_named(as_json(kit, run.saved), r"mutex shop::ledger\.guard")
    assert blamed(wait, "shop::in_the_way(double)") >= 90


@pytest.mark.sanitize
@in_every_mode
def test_a_chain_of_three_leads_to_its_end(kit, mode):
    run, report = blocked_by(kit, "chain", mode)
    assert blamed(wait_named(report, "mutex outer"), "take_both") >= 90
    assert blamed(wait_named(report, "mutex inner"), "in_the_way") >= 90
    assert not report["timeline"]["deadlocks"]
    text = kit.run("report", run.saved, "--format", "waits", "--thread", "waiter").stdout
    assert re.search(r"middle \(\d+\), waiting for mutex inner\n +-> .*in_the_way.*\n +blockers",
                     text)
    assert "\nmutex inner:" not in text


@pytest.mark.sanitize
@in_every_mode
def test_a_deadlock_is_named_with_its_cycle(kit, mode):
    run, report = blocked_by(kit, "deadlock", mode)
    [deadlock] = report["timeline"]["deadlocks"]
    assert {(link["thread"], link["name"]) for link in deadlock["cycle"]} == {
        ("left", "inner"), ("right", "outer")}
    assert run.stderr.startswith(f"Deadlock: {deadlock['text']}\n")
    assert "may have ended" not in deadlock["text"]
    assert re.search(r"left \(\d+\) waits in take < take_both for mutex inner, held by right",
                     kit.run("report", run.saved, "--format", "waits").stdout)


def test_a_deadlock_is_found_after_many_other_locks(kit):
    run, report = blocked_by(kit, "late-deadlock", "root")
    [deadlock] = report["timeline"]["deadlocks"]
    assert {link["name"] for link in deadlock["cycle"]} == {"inner", "outer"}
    assert "hundreds of different things" in run.report


@pytest.mark.sanitize
def test_a_circle_that_ends_is_no_deadlock_even_in_a_part_of_the_run(kit):
    run, report = blocked_by(kit, "hand-off")
    assert blamed(wait_named(report, "mutex outer"), "hand_off") >= 90
    for part in [], ["--to", 0.8 * SECONDS]:
        assert "Deadlock" not in kit.run("report", run.saved, "--format", "waits", *part).stdout


def test_a_circle_that_ends_is_doubted_among_several_runs(kit):
    run = Sampled(kit, "--repeat", 2, "--", kit.build("sample/blockers.c"), "hand-off", SECONDS)
    deadlocks = as_json(kit, run.saved)["timeline"]["deadlocks"]
    assert deadlocks and all("may have ended by itself" in one["text"] for one in deadlocks)


def with_inherited(kit, kind, mode=None):
    script = shutil.copy(TARGETS / "sample/inherited.py", kit.dir)
    run = Sampled(kit, "--", "/usr/bin/python3", script, kind, mode=mode)
    report = as_json(kit, run.saved)
    assert not report["timeline"]["deadlocks"]
    return run, report


@pytest.mark.sanitize
def test_a_sibling_that_only_inherited_the_other_end_is_not_blamed(kit):
    """The parent is the one that does not read, and is known as such until the sibling exists."""
    run, report = with_inherited(kit, "unread_results")
    long = [one for one in report["waits"] if one["kind"] == "socket" and one["time_ns"] > 0.3e9]
    assert len(long) == 2 and all(one["unknown_ns"] > 0 for one in long)
    assert {holder["pid"] for one in long for holder in one["holders"]} <= {
        int(run.measured()["parent"])}


@in_every_mode
@pytest.mark.parametrize("kind", ["inherited_flock", "upgraded_lock"])
def test_the_waiter_for_a_file_lock_is_not_its_holder(kit, mode, kind):
    run, report = with_inherited(kit, kind, mode)
    holders = wait_named(report, "file lock .*")["holders"]
    assert {holder["tid"] for holder in holders} == {int(run.measured()["parent"])}


def test_an_idle_child_does_not_hold_the_lock_of_its_waiting_parent(kit):
    wait = wait_named(with_inherited(kit, "idle_helper")[1], "file lock .*")
    assert wait["unknown_ns"] >= 0.9 * wait["time_ns"]


def test_a_lock_inherited_from_outside_is_not_the_waiters_own(kit):
    """The outer `flock` takes the lock, and is not profiled; the inner one has its descriptor."""
    kit.execute("flock", "locked", kit.profkit, "sample", "--save", "run.pb.gz", "--",
                "flock", "--wait", SECONDS, "--conflict-exit-code", 0, "locked", "true")
    report = as_json(kit, "run.pb.gz")
    assert not wait_named(report, "file lock .*")["holders"]
    assert not report["timeline"]["deadlocks"]


@pytest.mark.alone
def test_a_file_lock_is_not_blamed_on_what_follows_the_unlock(kit):
    run, report = with_inherited(kit, "lock_in_turns")
    late = kit.run("report", run.saved, "--format", "json", "--from", "1.6").stdout
    wait = wait_named(json.loads(late), "file lock .*")
    assert blamed(wait, "clock_nanosleep") >= 80 and blamed(wait, "select") == 0


def test_a_profile_of_cpu_time_does_not_claim_that_nothing_waited(kit):
    run = Sampled(kit, "--cpu", "--", kit.build("sample/blockers.c"), "field", 0.1)
    assert "Waits were not recorded" in kit.run("report", run.saved, "--format", "waits").stdout
    assert re.search(r" ms +-  \S*blockers",
                     kit.run("report", run.saved, "--format", "processes").stdout)


@pytest.mark.alone  # short of CPUs, the slow stage also waits in the write that woke the next
@in_every_mode
def test_a_pipeline_waits_for_its_slow_stage(kit, mode):
    stage = kit.build("sample/stage.c")
    run = Sampled(kit, "--", "sh", "-c",
                  f"{stage} source 200 | {stage} slow 0.004 | {stage} sink", mode=mode)
    report = as_json(kit, run.saved)
    assert blamed(wait_named(report, r"pipe \d+ \(full\)"), "slow_step") >= 90
    assert blamed(wait_named(report, r"pipe \d+ \(empty\)"), "slow_step") >= 90
    assert not report["timeline"]["deadlocks"]


@in_every_mode
@pytest.mark.parametrize("kind, title", [("semaphore", "semaphore permits"),
                                         ("condition", "condition has_work")])
def test_what_has_no_owner_says_so(kit, mode, kind, title):
    run, report = blocked_by(kit, kind, mode)
    wait = wait_named(report, title)
    assert not wait["holders"] and wait["unknown_ns"] == wait["time_ns"]
    assert f"Holder unknown: this {kind} has no owner" in kit.run(
        "report", run.saved, "--format", "waits").stdout
    stacks = folded(kit, run.saved, "--holders", "--thread", "waiter")
    assert share_under(stacks, "[no owner]") == 100


@pytest.mark.alone
@in_every_mode
def test_a_waiter_that_is_named_in_its_sleep_has_that_name(kit, mode):
    run = blocked_by(kit, "late-name", mode)[0]
    assert run.count("await_permit", thread="waiter") >= 0.9 * run.count("await_permit") > 0


@in_every_mode
def test_a_lock_of_rust_has_no_owner(kit, mode):
    require("/usr/bin/rustc")
    run = Sampled(kit, "--", kit.build("sample/ownerless.rs"), mode=mode)
    assert not wait_named(as_json(kit, run.saved), "lock ownerless::TOTAL.*")["holders"]
    assert re.match(r"Contention: .* Its holder is unknown\.\n", run.stderr)


def test_a_mutex_of_musl_is_not_read_as_one_of_glibc(kit):
    require("musl-gcc")
    report = blocked_by(kit, "field", None, "-static", cc="musl-gcc")[1]
    assert not wait_named(report, "(lock|futex) shards.*")["holders"]


def test_readers_are_no_holder(kit):
    report = blocked_by(kit, "writer-behind-reader")[1]
    assert blamed(wait_named(report, "rwlock index_lock"), "[readers]") >= 90


@in_every_mode
def test_a_connection_is_named_by_its_addresses(kit, mode):
    run, report = blocked_by(kit, "tcp", mode)
    port = int(run.measured()["port"])
    wait = wait_named(report, rf"socket TCP 127\.0\.0\.1:{port} to 127\.0\.0\.1:\d+")
    assert not wait["holders"]


def test_without_stops_a_running_holder_has_no_stack(kit):
    run = Sampled(kit, "--no-stop", "--", kit.build("sample/blockers.c"), "field", SECONDS,
                  mode="root")
    [holder] = wait_named(as_json(kit, run.saved), "mutex shards.*")["holders"]
    assert (holder["thread"], holder["stack"]) == ("blockers", ["[stack unknown]"])
    assert run.header("Thread Stops") == "0"


@pytest.mark.sanitize
def test_holders_work_with_every_format_and_keep_the_total(kit):
    run, report = blocked_by(kit, "field")
    waited_ms = wait_named(report, "mutex shards.*")["time_ns"] / 1e6
    chosen = ["--holders", "--thread", "waiter"]
    assert sum(count for _, _, count in folded(kit, run.saved, *chosen)) == pytest.approx(
        waited_ms, abs=3)
    for name in ("text", "top", "json", "html", "trace"):
        assert "in_the_way" in kit.run("report", run.saved, "--format", name, *chosen).stdout
    kit.run("report", run.saved, "--out", "holders.pb.gz", *chosen)
    assert folded(kit, "holders.pb.gz") == folded(kit, run.saved, *chosen)
    compared = kit.run("diff", run.saved, run.saved, *chosen).stdout
    assert "count_to" in compared and not re.search("futex_wait|lll_lock_wait", compared)
    # Each reading of the holder stands for two samples or more, and is what noise goes by.
    assert int(re.search(r"1 run, (\d+) samples", compared)[1]) <= 0.55 * waited_ms
    # A filter keeps what the holders did, and so does the sum of two files.
    kit.run("report", run.saved, run.saved, "--out", "waiter.pb.gz", "--thread", "waiter")
    twice = wait_named(as_json(kit, "waiter.pb.gz"), "mutex shards.*")
    assert twice["time_ns"] / 1e6 == 2 * waited_ms and blamed(twice, "in_the_way") >= 90


def test_the_runs_of_a_repeated_command_keep_their_holders(kit):
    run = Sampled(kit, "--repeat", 3, "--", kit.build("sample/blockers.c"), "join", 0.2)
    wait = wait_named(as_json(kit, run.saved), r"thread joined \(\d+\)")
    assert wait["time_ns"] >= 0.4e9 and blamed(wait, "in_the_way") >= 90


def test_a_deadlock_is_named_in_whichever_run_it_happens(kit):
    program = kit.build("sample/blockers.c")
    run = Sampled(kit, "--repeat", 2, "--", program, "deadlock", 0.3)
    assert len(as_json(kit, run.saved)["timeline"]["deadlocks"]) == 2
