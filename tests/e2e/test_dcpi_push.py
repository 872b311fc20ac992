"""Pushing, against a stand-in server on loopback."""
import base64
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import fake_machine
from dcpi_support import (EVERY_FAULT, Daemon, Faults, epochs_of, faults_counted, parse_dcpiprof,
                          skip_seconds, with_mishaps)
from harness import require, require_root, wait_until, x86_only
from pyroscope import CLOSE, HANG, Pyroscope

DIRECT = {"no_proxy": "*", "DCPID_PUSH_TOKEN": ""}


@pytest.fixture
def server():
    stand_in = Pyroscope()
    yield stand_in
    stand_in.close()
    assert not stand_in.violations


class Pushing(Daemon):
    def __init__(self, kit, server, *options, env=None):
        self.target = Faults(kit)
        super().__init__(kit, *EVERY_FAULT, "--pid", self.target.pid, "--push", server.url,
                         *options, env={**DIRECT, **(env or {})})

    def push(self, count):
        self.target.take(count)
        self.control("flush")

    def wait_for(self, **counts):
        wait_until(lambda: all(self.status()[f"push_{name}"] >= count
                               for name, count in counts.items()), counts)
        return self.status()


@pytest.mark.sanitize
@pytest.mark.threads
def test_each_flush_sends_what_is_new(kit, server):
    server.start()
    (kit.dir / "token").write_text("\ufefffirst\r\n")
    daemon = Pushing(kit, server, "--service", 'shop "1"', "--push-tenant", "team-a",
                     "--push-token-file", "token")
    daemon.push(100)
    daemon.wait_for(sent=1)
    (kit.dir / "token").write_text("second")
    daemon.push(0)
    daemon.target.take(20)
    daemon.control("epoch")
    daemon.target.take(3)
    assert "first" not in daemon.control("status").stdout + daemon.quit()
    assert [push.by_function["touch"] for push in server.accepted] == [100, 20, 3]
    assert [push.headers["Authorization"] for push in server.accepted] == [
        "Bearer first", "Bearer second", "Bearer second"]
    assert len({push.id for push in server.accepted}) == 3
    assert server.accepted[0].headers["X-Scope-OrgID"] == "team-a"
    assert server.accepted[0].labels == {"__name__": "process_cpu", "service_name": 'shop "1"',
                                         "host": socket.gethostname()}


def test_cpu_time_has_its_usual_names(kit, server):
    server.start()
    kit.run("dcpid", "--event", "cpu_clock", "--push", server.url + "/", "--push-user", "12", "db",
            "--", kit.build("dcpi/shares.c"), 0.1, env={**DIRECT, "DCPID_PUSH_TOKEN": "secret"})
    [push] = server.accepted
    assert push.types == [("samples", "count"), ("cpu", "nanoseconds"), ("cpu", "nanoseconds")]
    assert push.labels["service_name"] == "shares" and push.by_function["half"]
    assert push.headers["Authorization"] == "Basic " + base64.b64encode(b"12:secret").decode()


@pytest.mark.sanitize
@pytest.mark.threads
def test_what_may_pass_is_retried_and_the_rest_dropped(kit, server):
    server.script = [429, 500, 200, HANG, 200, 400, CLOSE, 408, 200, 302, 401]
    server.start()
    daemon = Pushing(kit, server, "--push-timeout", 1)
    for count in (1, 10, 100, 1000, 2, 4, 5000):
        daemon.push(count)
    status = daemon.wait_for(sent=4)
    assert [push.by_function["touch"] for push in server.accepted] == [1, 10, 1000, 5000]
    assert len({push.id for push in server.attempts[:3]}) == 1
    assert [status[f"push_{name}"] for name in ("retried", "refused", "dropped", "waiting")] == [
        5, 3, 0, 0]
    assert (status["push_last_retry"], status["push_last_refusal"]) == (
        "HTTP 408: as scripted", "HTTP 401: as scripted")
    daemon.quit()
    assert faults_counted(kit) == 6117


@pytest.mark.sanitize
@pytest.mark.threads
def test_a_server_that_comes_back_gets_the_newest(kit, server):
    daemon = Pushing(kit, server, "--push-queue", "4K")
    for count in range(1, 21):
        daemon.push(count)
    status = daemon.wait_for(retried=1)
    assert status["push_dropped"] > 10 and status["push_dropped"] + status["push_waiting"] == 20
    server.start()
    daemon.wait_for(sent=status["push_waiting"])
    arrived = [push.by_function["touch"] for push in server.accepted]
    assert arrived[1:] == list(range(22 - len(arrived), 21))
    daemon.quit()


@pytest.mark.threads
def test_a_hung_server_holds_up_neither_sampling_nor_the_end(kit, server):
    server.script = [HANG] * 9
    server.start()
    daemon = Pushing(kit, server, "--push-timeout", 1000)
    daemon.push(1)
    wait_until(lambda: server.attempts, "the request")
    daemon.push(5000)
    assert faults_counted(kit) == 5001
    assert "2 profiles could not be pushed" in daemon.quit()


@pytest.mark.sanitize
@pytest.mark.threads
def test_sampling_writing_and_pushing_all_at_once(kit, server):
    """Clients keep the three threads busy together, while writes and pushes fail now and then."""
    server.script = [200, 503, 200, 200, CLOSE, 200, 429]
    server.start()
    daemon = Pushing(kit, server, "--flush-every", 0.01, "--epoch-every", 0.05)
    rounds = range(1, 31)

    def ask(request):
        return [daemon.control(request, status=None).returncode for _ in rounds]

    with ThreadPoolExecutor() as clients:
        statuses, *flushes = (clients.submit(ask, word) for word in ("status", "flush", "epoch"))
        for count in rounds:
            with daemon.writes_failing() if count % 3 == 0 else nullcontext():
                daemon.target.take(count)
                daemon.control("flush", status=None)
    assert set(statuses.result()) == {0} and all(set(done.result()) <= {0, 1} for done in flushes)
    daemon.control("flush")
    wait_until(lambda: daemon.status()["push_waiting"] == 0, "the pushes")
    messages = daemon.quit()
    assert "cannot push" in messages and "being written again" in messages
    assert faults_counted(kit) == server.total("touch") == sum(rounds)
    assert len(epochs_of(daemon.database)) > len(rounds)


def test_certificates_are_checked(kit, server):
    require("openssl")
    kit.execute("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "ca")
    (kit.dir / "both").write_text((kit.dir / "key").read_text() + (kit.dir / "ca").read_text())
    server.start(kit.dir / "both")
    daemon = Pushing(kit, server)
    daemon.push(5)
    assert "certificate" in daemon.wait_for(retried=1)["push_last_retry"]
    daemon.process.kill()
    daemon.process.wait()
    assert not server.attempts
    daemon = Pushing(kit, server, "--push-ca", "ca")
    daemon.push(6)
    daemon.quit()
    assert server.total("touch") == 6


@x86_only
@pytest.mark.alone  # the server has three seconds to check it all
@pytest.mark.parametrize("name_length, count", [(1, 20000), (900, 3000)], ids=["many", "large"])
def test_a_big_profile_is_split(kit, server, name_length, count):
    names = [f"{'f' * name_length}{i}" for i in range(count)]
    (kit.dir / "sites.S").write_text(
        ".globl main\nmain: sub $8, %rsp\nlea pages(%rip), %rax\n" +
        "".join(f".type {name}, @function\n{name}: movb {i * 4096}(%rax), %dl\n"
                f".size {name}, . - {name}\n" for i, name in enumerate(names)) +
        f"xor %edi, %edi\ncall exit\n.lcomm pages, {count * 4096}\n"
        '.section .note.GNU-stack, ""\n')
    server.start()
    kit.run("dcpid", *EVERY_FAULT, "--no-lines", "--push", server.url, "db", "--",
            kit.build(str(kit.dir / "sites.S")), env=DIRECT)
    stored = kit.run("dcpiprof", "-db", "db").stdout.splitlines()[1].split()[6].rstrip(",")
    assert len(server.accepted) > 1
    assert sum(sum(push.by_function.values()) for push in server.accepted) == pytest.approx(
        int(stored), abs=5)


@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("reply, retry_after", [(500, 0), (429, 0), (429, 600), (CLOSE, 0)])
def test_a_profile_that_always_fails_holds_up_no_other(kit, server, reply, retry_after):
    server.judge = lambda push: reply if push.by_function["touch"] == 1000 else None
    server.retry_after = retry_after
    server.start()
    daemon = Pushing(kit, server)
    for count in (1000, *range(1, 7)):
        daemon.push(count)
    daemon.wait_for(sent=6)
    assert [push.by_function["touch"] for push in server.accepted] == list(range(1, 7))
    server.judge = lambda push: None
    daemon.quit()
    assert server.total("touch") == 21 + 1000


@pytest.mark.threads
def test_a_retry_that_hangs_does_not_cost_the_last_flush(kit, server):
    server.script = [500]
    server.judge = lambda push: (
        HANG if server.attempts[1:] and push.by_function["touch"] == 9 else None)
    server.start()
    daemon = Pushing(kit, server, "--push-timeout", 1000)
    daemon.push(9)
    wait_until(lambda: len(server.attempts) == 2, "the second try")
    daemon.target.take(4)
    daemon.quit()
    assert server.total("touch") == 4


@pytest.mark.parametrize("url, token, warning", [
    ("http://", "hush", "the token"), ("http://me:hush@", "", "the URL's password"),
    ("http://", "", None), ("https://", "hush", None)])
def test_a_secret_in_plain_text_is_warned_of(kit, server, url, token, warning):
    stderr = kit.run("dcpid", "--event", "page-faults:1000000", "--push",
                     server.url.replace("http://", url), "db", "--", "true",
                     env={**DIRECT, "DCPID_PUSH_TOKEN": token}).stderr
    assert f"sends {warning} unencrypted" in stderr if warning else "unencrypted" not in stderr
    assert "hush" not in stderr


@pytest.mark.parametrize("events", [(), ("--event", "task-clock")], ids=["default", "task_clock"])
def test_a_machine_with_counters_has_a_cpu_view(kit, server, events):
    require_root()
    server.start()
    kit.run("dcpid", *events, "--push", server.url, "--save", "run", "db", "--",
            kit.build("dcpi/shares.c"), 0.5, env={**DIRECT, **fake_machine.hybrid(kit)})
    assert sum(push.cpu_ns for push in server.accepted) == pytest.approx(0.5e9, rel=0.2)
    for source in (("-db", "db"), ("run",)):
        report = kit.run("dcpiprof", *source).stdout
        assert re.findall(r"Total samples for event (\w+)", report) == [
            "task_clock" if events else "cycles"]
        assert all(row.samples for row in parse_dcpiprof(report))


def test_events_without_a_clock_are_told_of_the_missing_view(kit, server):
    server.start()
    assert "no CPU view" in Pushing(kit, server).quit()


def stored_samples(kit):
    return sum(row.samples for row in parse_dcpiprof(kit.run("dcpiprof", "-db", "db", "-i").stdout))


@pytest.mark.sanitize
def test_nameless_code_and_the_leaves_of_deep_stacks_arrive(kit, server):
    server.start()
    kit.run("dcpid", *EVERY_FAULT, "--stacks", "--push", server.url, "db", "--",
            kit.build("dcpi/awkward_frames.c"), env=DIRECT)
    [push] = server.accepted
    [deep] = [stack for stack in push.stacks if stack[0] == "leaf"]
    assert (push.stacks[deep], deep[-1], len(deep)) == (7, "_start", 1000)
    assert "main" in deep and "[frames left out]" in deep
    assert push.by_function["??? (in [jit])"] == 11
    assert sum(push.stacks.values()) == stored_samples(kit)


@pytest.mark.parametrize("seconds", [301, 3601])
def test_rare_flushes_do_not_make_a_push_too_old(kit, server, seconds):
    server.start()
    daemon = Pushing(kit, server, "--flush-every", 3600, env=with_mishaps(kit))
    daemon.target.take(40)
    daemon.status()
    skip_seconds(kit, seconds)
    wait_until(lambda: server.accepted or server.violations, "the push")
    assert server.total("touch") == 40
    daemon.target.take(2)
    daemon.quit()
    assert server.total("touch") == faults_counted(kit) == 42


@pytest.mark.sanitize
def test_labels_stay_within_the_limit_on_series(kit, server):
    server.start()
    script = f"{kit.build('dcpi/renames.c')} 5100; echo; read end"
    daemon = Daemon(kit, *EVERY_FAULT, "--push", server.url, command=("sh", "-c", script),
                    env=DIRECT)
    daemon.process.stdout.readline()
    daemon.control("flush")
    wait_until(lambda: server.attempts, "the push")
    stderr = daemon.process.communicate("\n")[1]
    series = server.series()
    assert 150 < len(series) <= 200 and "--push-series 200" in stderr
    assert sum(series.values()) == stored_samples(kit)
    assert sum(n for labels, n in series.items() if ("process", "heavy") in labels) >= 100
    assert series[frozenset({("process", "[other]")})] > 1000


def test_libcurl_is_not_linked(kit):
    libraries = kit.execute("ldd", kit.profkit).stdout
    assert "libc.so" in libraries and "curl" not in libraries
