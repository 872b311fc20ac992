"""No output of any tool costs the user another file."""
import gzip
import os
import shutil

import pytest

pytestmark = pytest.mark.sanitize
OUTPUTS = ["sample --save", "sample --html", "sample -file", "dappprof --out", "dappprof --html",
           "perfcnt --save", "dcpid db --save", "dcpid db --html", "dprof -out", "dprof -pout"]


def assert_refused(kit, victim, *arguments, message="would replace", **options):
    before = (kit.dir / victim).read_bytes()
    assert message in kit.run(*arguments, status=2, **options).stderr
    assert (kit.dir / victim).read_bytes() == before


@pytest.fixture(autouse=True)
def data(kit):
    (kit.dir / "data").write_text("precious\n")


@pytest.mark.parametrize("output", OUTPUTS)
def test_the_program_and_its_arguments_stay(kit, output):
    shutil.copy("/usr/bin/wc", kit.dir / "count")
    for victim in ("count", "data"):
        assert_refused(kit, victim, *output.split(), victim, "--", "./count", "data")


@pytest.mark.parametrize("argument", [
    "./data", "hard", "soft", "--in=data", "--in=with space", "-fdata", "@data", "a,data",
    "sort <data | uniq"])
def test_any_way_to_name_the_file_counts(kit, argument):
    os.link(kit.dir / "data", kit.dir / "hard")
    os.link(kit.dir / "data", kit.dir / "with space")
    (kit.dir / "soft").symlink_to("data")
    assert_refused(kit, "data", "sample", "--save", "data", "--", "true", argument)


def test_code_that_is_reached_indirectly_stays(kit):
    (kit.dir / "bin").mkdir()
    for name, text in (("script", "#!/bin/sh\n"), ("bare", "true\n")):
        (kit.dir / "bin" / name).write_text(text)
        (kit.dir / "bin" / name).chmod(0o755)
    shutil.copy(kit.build("probe/empty.c", "-shared"), kit.dir / "plugin.so")
    env = {"PATH": f"{kit.dir}/bin:{os.environ['PATH']}"}
    for victim, *command in (("bin/bare", "bare"), ("bin/script", "env", "script"),
                             ("plugin.so", "true")):
        assert_refused(kit, victim, "sample", "--save", victim, "--", *command, env=env)


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_a_redirected_file_stays(kit, stream):
    with open(kit.dir / "data", "a+") as file:
        assert_refused(kit, "data", "sample", "--save", "data", "--", "true", **{stream: file})


@pytest.mark.parametrize("tool", ["sample PID 0.01", "dappprof -p PID --duration 0.01",
                                  "dprof -p PID --duration 0.01",
                                  "dcpid db -p PID --duration 0.01"])
def test_the_files_of_a_running_process_stay(kit, tool):
    (kit.dir / "home").mkdir()
    (kit.dir / "home" / "named").write_text("precious\n")
    target = kit.spawn("sh", "-c", "exec 3<$(echo ../da)ta; echo; read end", "named",
                       cwd=kit.dir / "home")
    target.stdout.readline()
    for victim in ("data", "home/named"):
        assert_refused(kit, victim, *tool.replace("PID", str(target.pid)).split(), "--save", victim)


def test_an_empty_file_that_the_process_holds_for_its_profile_is_written(kit):
    target = kit.spawn("sh", "-c", "exec 3>$(echo own)ed 2>$(echo lo)g; echo; read end")
    target.stdout.readline()
    assert_refused(kit, "log", "sample", target.pid, 0.01, "--save", "log")
    kit.run("sample", target.pid, 0.01, "--save", "owned")
    assert gzip.decompress((kit.dir / "owned").read_bytes())


def test_what_profkit_itself_reads_stays(kit):
    assert_refused(kit, "data", "dcpid", "--push", "http://127.0.0.1:0", "--push-token-file",
                   "data",
                   "--save", "data", "--event", "page-faults:1000000", "db", "--", "true")
    kit.run("dcpid", "--event", "page-faults:1", "db", "--", "true")
    victim = next((kit.dir / "db").glob("*/*/*.pb.gz"))
    assert_refused(kit, victim, "report", "db", "--format", "pprof", "--out", victim)
    assert_refused(kit, "db/.lock", "dcpid", "db", "--save", "db/.lock", "--", "true")


def test_a_file_that_the_command_makes_stays(kit):
    stderr = kit.run("sample", "--save", "copy", "--", "cp", "data", "copy").stderr
    assert (kit.dir / "copy").read_text() == "precious\n"
    assert "copy.1" in stderr and gzip.decompress((kit.dir / "copy.1").read_bytes())


def test_other_files_are_written_and_replaced(kit):
    kit.run("sample", "-file", "log", "--save", "data", "--html", "/dev/null", "--", "echo", "log")
    assert "Call graph" in (kit.dir / "log").read_text()
    assert gzip.decompress((kit.dir / "data").read_bytes())


@pytest.mark.parametrize("outputs", [
    "dprof -pout new -out ./new", "dprof -pout soft --save data", "sample --save hard --html data",
    "sample -file - --save /dev/stdout", "dappprof --out - --html /dev/fd/1"])
def test_two_outputs_are_never_one_file(kit, outputs):
    os.link(kit.dir / "data", kit.dir / "hard")
    (kit.dir / "soft").symlink_to("data")
    assert_refused(kit, "data", *outputs.split(), "--", "true", message="two outputs")
