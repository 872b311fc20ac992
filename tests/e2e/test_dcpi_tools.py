"""What dcpid's tools print, against programs that know their own counts and times."""
import os
import re
import shutil
import socket
import subprocess
import time

import pytest

from dcpi_support import (EVERY_FAULT, assert_shares, by_procedure, epochs_of, faults_counted,
                          parse_dcpicat, parse_dcpiprof, profile_files)
from harness import require
from programs import ROOT, TARGETS

FIXTURE = ROOT / "tests" / "fixtures" / "database-1"


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def disassembly(program, function):
    listing = output_of("objdump", "-d", "--no-show-raw-insn", f"--disassemble={function}", program)
    return {int(address, 16): text
            for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.M)}


def build_id(program):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", program))[1]


def record_faults(kit, count, *options, program=None):
    program = program or kit.build("dcpi/faults.c")
    kit.run("dcpid", *EVERY_FAULT, *options, "db", "--", program, input=f"{count}\n")
    return program


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [("-pie", "-fpie"), ("-no-pie",)], ids=["pie", "fixed"])
def test_dcpicat_layout_and_addresses(kit, flags):
    program = kit.build("dcpi/faults.c", *flags)
    before = time.strftime("%Y%m%d%H%M", time.gmtime())
    record_faults(kit, 3000, "--event", "cpu-clock:100000", program=program)
    profiles = parse_dcpicat(kit.run("dcpicat", *profile_files(kit.dir / "db")).stdout)
    assert len(profiles) == len(profile_files(kit.dir / "db")) > 1
    for profile in profiles:
        assert [event[1:] for event in profile["events"]] == [
            ("page_faults", 1, 10000), ("cpu_clock", 100000, 10000)]
        assert [event.total for event in profile["events"]] == [
            sum(column) for column in zip(*profile["counts"].values())]

    [own] = [profile for profile in profiles if profile["name"] == "faults"]
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(program.stat().st_mtime))
    assert own["image"] == stamp + build_id(program)[:6]
    assert kit.run("dcpiscan", program).stdout == f"{own['image']} {program}\n"
    assert (own["path"], own["platform"]) == (str(program), socket.gethostname())
    assert before <= own["epoch"] <= time.strftime("%Y%m%d%H%M", time.gmtime())
    start, size = re.search(r"LOAD +\S+ (\S+) \S+ \S+ (\S+) R E",
                            output_of("readelf", "-lW", program)).groups()
    assert (own["text_start"], own["text_size"]) == (
        f"0x{int(start, 16):012x}", f"0x{int(size, 16):012x}")
    [store] = [address for address, text in disassembly(program, "touch").items() if "movb" in text]
    assert own["counts"][store][0] == 3000


def test_shares_and_the_listing_of_the_loop(kit):
    program = kit.build("dcpi/shares.c")
    truth = kit.run("dcpid", "db", "--", program, 8).stdout
    assert_shares(kit.run("dcpiprof", env={"DCPIDB": "db"}).stdout, truth)
    assert parse_dcpiprof(kit.run("dcpiprof", "-db", "db", "-i").stdout)[0].image == str(program)
    assert list(by_procedure(kit.run("dcpiprof", "-db", "db", "-keep", "60").stdout)) == [
        "third", "half"]

    addresses, samples, source = [], {True: 0, False: 0}, ""
    for line in kit.run("dcpilist", "-db", "db", "half", "shares").stdout.splitlines():
        if instruction := re.match(r" +(\d+) .* 0x([0-9a-f]{12})  \w", line):
            addresses.append(int(instruction[2], 16))
            samples["the loop of half" in source] += int(instruction[1])
        else:
            source = line
    assert addresses == list(disassembly(program, "half"))
    assert samples[False] <= samples[True] / 100
    assert sum(samples.values()) == by_procedure(
        kit.run("dcpiprof", "-db", "db").stdout)["half"].samples


@pytest.mark.sanitize
def test_names_outlive_the_binary(kit):
    program = shutil.copy(kit.build("dcpi/faults.c"), kit.dir / "gone")
    record_faults(kit, 500, program=program)
    line = (TARGETS / "dcpi/faults.c").read_text().split("*page = 1")[0].count("\n") + 1
    hottest = kit.run("dcpitopcounts", "-db", "db", "-n", 1).stdout.splitlines()[-1]
    assert re.fullmatch(rf" +500 .* movb .* touch +{program} +faults.c:{line}", hottest)

    os.rename(program, kit.dir / "moved")
    shutil.copy(kit.build("dcpi/shares.c"), program)
    assert faults_counted(kit) == 500
    listing = kit.run("dcpilist", "-db", "db", "touch", "gone").stdout
    assert "only sampled addresses" in listing
    assert re.search(rf"faults.c:{line}\n +500 100.00%  0x\w+\n", listing)
    assert re.search(r" 500 .* movb", kit.run("dcpilist", "-db", "db", "touch", "moved").stdout)


@pytest.mark.sanitize
def test_an_image_covers_its_builds(kit):
    program = kit.dir / "app"
    ids = []
    for count, flag in ((100, "-O1"), (20, "-Wl,--build-id=none")):
        program.unlink(missing_ok=True)
        shutil.copy(kit.build("dcpi/faults.c", flag), program)
        record_faults(kit, count, program=program)
        ids.append(kit.run("dcpiscan", "--build-id", program).stdout.split()[1])
    assert [faults_counted(kit, image) for image in ("app", "./app", program)] == [120] * 3
    assert [faults_counted(kit, f"app@{id[:8]}") for id in ids] == [100, 20]
    assert kit.run("dcpilist", "-db", "db", "-epoch", "all", "touch", "app").stdout.count(
        "touch in ") == 2
    rows = parse_dcpiprof(kit.run("dcpiprof", "-db", "db", "libc").stdout)
    assert {os.path.basename(row.image) for row in rows} == {"libc.so.6"}
    assert "no samples of ap match" in kit.run("dcpiprof", "-db", "db", "ap", status=1).stderr


def test_stacks_are_filed_under_their_leaf(kit):
    record_faults(kit, 50, "--stacks", "--save", "run.pb.gz")
    for source in ("db", "run.pb.gz", *profile_files(kit.dir / "db", "faults-*")):
        folded = kit.run("report", source, "--format", "folded").stdout
        assert re.search(r";_start;.*;main;touch 50$", folded, re.M)
    text = kit.run("report", "run.pb.gz").stdout
    assert re.search(r"cum%  image\n.*cum%  procedure", text, re.S) and " touch " in text


@pytest.mark.sanitize
def test_the_tools_read_a_profile_of_sample(kit):
    program = kit.build("dcpi/shares.c")
    kit.run("sample", "--cpu", "-file", "/dev/null", "--save", "s.pb.gz", "--", program, 0.3)
    [own] = [profile for profile in parse_dcpicat(kit.run("dcpicat", "s.pb.gz").stdout)
             if profile["name"] == "shares"]
    assert own["events"][0][1:] == ("cpu", 1000000, 10000)
    in_half = sum(own["counts"].get(address, [0])[0] for address in disassembly(program, "half"))
    assert 0 < in_half == by_procedure(kit.run("dcpiprof", "s.pb.gz").stdout)["half"].samples
    assert "imul" in kit.run("dcpilist", "half", "shares", "s.pb.gz").stdout
    assert "shares.c:" in kit.run("dcpitopcounts", "-db", "s.pb.gz").stdout
    assert " +0.0% " in kit.run("dcpistats", "-set", "s.pb.gz", "-set", "s.pb.gz").stdout
    other = profile_files(FIXTURE)[0]
    assert "another tool" in kit.run("dcpistats", "-set", "s.pb.gz", other, status=1).stderr


@pytest.mark.sanitize
def test_epochs_are_selected_by_name_time_and_age(kit):
    now = time.time()
    for days, count in ((9, 1), (5, 10), (2, 100), (0, 1000)):
        record_faults(kit, count)
        name = time.strftime("%Y%m%d%H%M", time.gmtime(now - days * 86400))
        (kit.dir / "db" / epochs_of(kit.dir / "db")[-1]).rename(kit.dir / "db" / name)
    names = epochs_of(kit.dir / "db")
    in_tokyo = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(now - 5 * 86400 + 9 * 3600))
    expected = {"latest": 1000, "all": 1111, names[1]: 10, f"{names[0]}..{names[2]}": 111,
                "3d": 1100, "6d..1d": 110, "..3d": 11, "1w..latest": 1110,
                in_tokyo: 10, in_tokyo[:10]: 10, f"{in_tokyo}..": 1110}
    assert {text: faults_counted(kit, "-epoch", text, env={"TZ": "JST-9"})
            for text in expected} == expected
    assert faults_counted(kit, "-epoch", names[0], "-epoch", "..3d", "-epoch", "latest") == 1011
    assert by_procedure(kit.run("dcpiprof", "-db", "db").stdout)["touch"].samples == 1000
    listed = kit.run("dcpiprof", "-db", "db", "-epochs").stdout.splitlines()[1:]
    assert [line.split()[0] for line in listed] == names
    assert "no epoch matches" in kit.run("dcpiprof", "-db", "db", "-epoch", "20d..19d",
                                         status=1).stderr


@pytest.mark.sanitize
def test_a_database_is_named_in_any_of_the_usual_ways(kit):
    database = shutil.copytree(FIXTURE, kit.dir / "db")
    first, last = epochs_of(database)
    [host] = os.listdir(database / first)

    def output(line, default=""):
        return kit.run(*line.split(), env={"DCPIDB": default}).stdout

    spellings = {
        "dcpiprof -db db": ["dcpiprof db", "dcpiprof db/ -epoch LATEST", f"dcpiprof db/{last}/"],
        "dcpiprof -db db -epochs": ["dcpiprof -epochs db"],
        f"dcpiprof -db db -epoch {first} faults": [
            f"dcpiprof faults db -epoch {first}/", f"dcpiprof db faults -epoch db/{first}/",
            f"dcpiprof faults -epoch ../{kit.dir.name}/db/{first}/",
            f"dcpiprof db/{first}/{host}/ faults", f"dcpiprof -db db/{first} faults"],
        "dcpiprof -db db -epoch all": [f"dcpiprof db -epoch db/{first}/..db/{last}/"],
        "dcpitopcounts -db db -n 3": ["dcpitopcounts db -n 3"],
        "dcpilist -db db touch faults": ["dcpilist db touch faults", "dcpilist touch faults db"],
        f"dcpistats -db db -set {first} -set {last}": [
            f"dcpistats db -set {first}/ -set Latest", f"dcpistats -set {first} -set {last} db",
            f"dcpistats -set db/{first}/ -set db/{last}/",
            f"dcpistats -set db {first} -set {FIXTURE} latest"],
        "dcpistats -db db -set all": ["dcpistats -set db"],
        "dcpicat " + " ".join(map(str, profile_files(database))): [
            "dcpicat db", f"dcpicat db/{first}/{host} db/{last}/"],
    }
    for released, others in spellings.items():
        assert {line: output(line) for line in others} == dict.fromkeys(others, output(released))
    assert output("dcpiprof db", default="elsewhere") == output("dcpiprof -db db")
    shutil.copytree(database / first, kit.dir / "old" / first)
    assert output("dcpistats -set old -set latest", default="db") == output(
        f"dcpistats -set {first} -set latest db", default="old") == output(
        f"dcpistats -db db -set {first} -set {last}")
    for line, message in ((f"dcpiprof db {FIXTURE}", "one database is read at a time"),
                          ("dcpilist db touch", "a procedure and an image are needed"),
                          (f"dcpiprof db -epoch {FIXTURE}/{first}", "of another database"),
                          (f"dcpiprof db/{first} -epoch all", "is one epoch"),
                          ("dcpiprof db run.pb.gz", "either a database or saved profiles")):
        assert message in kit.run(*line.split(), status=2).stderr
    for line in "dcpiflush db", "dcpictl db flush", "dcpictl flush db", "dcpilabel db night true":
        assert "no dcpid is running" in kit.run(*line.split(), status=1, env={"DCPIDB": ""}).stderr

    of_image = output("dcpiprof -db db faults")
    database.rename(kit.dir / "faults")
    assert of_image == output("dcpiprof faults", default="faults") == output(
        "dcpiprof faults faults") == output("dcpiprof -db faults faults")


@pytest.mark.sanitize
def test_dcpistats_compares_per_second(kit):
    counts = [4000, 4000, 100]
    for count in counts:
        record_faults(kit, count)
    names = epochs_of(kit.dir / "db")
    kit.run("dcpid", "--event", "cs:1", "db", "--", "sleep", 0.1)
    seconds = [int(re.search(rb"epoch_span=\S+ \d+ (\d+)", saved_form(kit, name))[1]) / 1e9
               for name in names]
    report = kit.run("dcpistats", "-db", "db", "-set", names[0], names[1], "latest", "-set",
                     names[2]).stdout
    assert "set1: 3 epochs" in report and "1 without this event left out" in report
    assert "page_faults, in events a second" in report
    [row] = [line.split() for line in report.splitlines() if " touch " in line]
    before, after = 8000 / sum(seconds[:2]), 100 / seconds[2]
    assert [float(row[i]) for i in (0, 2, 3)] == pytest.approx([before, after, after - before],
                                                               abs=0.011)


def saved_form(kit, epoch):
    kit.run("report", "db", "-epoch", epoch, "--format", "json", "--out", "epoch.json")
    return (kit.dir / "epoch.json").read_bytes().replace(b'"epoch_span","', b"epoch_span=")


@pytest.mark.sanitize
def test_a_database_of_version_1_still_reads(kit):
    database = shutil.copytree(FIXTURE, kit.dir / "db")
    assert kit.run("dcpicat", *profile_files(database)).stdout == FIXTURE.with_suffix(
        ".txt").read_text()
    assert (faults_counted(kit), faults_counted(kit, "-label", "nightly")) == (1234, 34)
    verdicts = {line.split()[-2]: line.split()[-3] for line in kit.run(
        "dcpistats", "-db", "db", "-set", "202605191724", "-set", "latest").stdout.splitlines()[6:]}
    assert (verdicts["touch"], verdicts["_start"]) == ("less", "-")


@pytest.mark.sanitize
def test_hostile_names_stay_text(kit):
    program = shutil.copy(kit.build("dcpi/faults.c"), kit.dir / "-a b\n\x1b[2J\udcff")
    record_faults(kit, 10, program=program)
    files = profile_files(kit.dir / "db")
    assert all(re.fullmatch(r"\w[\w.+@-]*", path.name) for path in files)
    for arguments in (("dcpicat", *files), ("dcpiprof",), ("dcpitopcounts",),
                      ("dcpilist", "touch", program), ("dcpistats", "-set", "all"),
                      ("dcpiscan", kit.dir)):
        output = kit.run(*arguments, env={"DCPIDB": "db"}).stdout
        assert r"-a b\x0a\x1b[2J\xff" in output and "\x1b" not in output


def test_a_parallel_build_has_images(kit):
    require("make")
    for i in range(24):
        (kit.dir / f"unit{i}.c").write_text(f"#include <stdio.h>\nint f{i}() {{ return {i}; }}\n")
    kit.run("dcpid", "--no-lines", "db", "--", "make", "-j8", *(f"unit{i}.o" for i in range(24)))
    rows = parse_dcpiprof(kit.run("dcpiprof", "-db", "db", "-i").stdout)
    assert "cc1" in {os.path.basename(row.image) for row in rows}
    assert sum(row.percent for row in rows if row.image in ("[unknown]", "[jit]")) < 1


@pytest.mark.sanitize
@pytest.mark.parametrize("arguments, status, message", [
    (["dcpid"], 2, "name the database"),
    (["dcpid", "db", "make"], 2, "must follow '--'"),
    (["dcpid", "--pid", "1", "db", "--", "true"], 2, "only one of"),
    (["dcpid", "--event", "cycels", "db", "--", "true"], 2, "unknown event 'cycels'"),
    (["dcpid", "--event", "cpu_clock:5", "db", "--", "true"], 2, "period of cpu_clock"),
    (["dcpid", "--event", "cs", "--event", "CS:2", "db", "--", "true"], 2, "named twice"),
    (["dcpid", "--max-size", "5X", "db", "--", "true"], 2, "such as 500M"),
    (["dcpid", "--retain", "-1", "db", "--", "true"], 2, "number of days"),
    (["dcpid", "--push", "file:///x", "db", "--", "true"], 2, "server's URL"),
    (["dcpid", "--service", "x", "db", "--", "true"], 2, "need --push"),
    (["dcpid", "db", "--", "no-such-command"], 127, "no-such-command"),
    (["dcpid", "no/such/db", "--", "true"], 1, "cannot write to the database"),
    (["dcpictl", "-db", "db", "flush"], 1, "no dcpid is running"),
    (["dcpictl", "-db", "db", "stop"], 2, "flush, epoch, quit"),
    (["dcpilabel", "-db", "db", "only"], 2, "a label and a command"),
    (["dcpiprof"], 2, "DCPIDB"),
    (["dcpiprof", "-db", "."], 1, "holds no samples"),
    (["dcpiprof", "-db", FIXTURE, "-epoch", "2026-02-30"], 2, "names no epoch or time"),
    (["dcpiprof", "-db", FIXTURE, "-epoch", "1d..3d"], 2, "ends before it starts"),
    (["dcpiprof", "-db", FIXTURE, "-s", "imiss"], 1, "There is: page_faults"),
    (["dcpiprof", "-db", FIXTURE, "-keep", "101"], 2, "percentage"),
    (["dcpilist", "-db", FIXTURE, "tuoch", "faults"], 1, "heaviest are: touch"),
    (["dcpistats", "-db", FIXTURE, "latest"], 2, "after -set"),
    (["dcpicat", "/dev/null"], 1, "/dev/null"),
    (["dcpiscan", TARGETS / "dcpi/faults.c"], 1, "ELF"),
])
def test_bad_input_is_refused_with_its_cause(kit, arguments, status, message):
    assert message in kit.run(*arguments, status=status, env={"DCPIDB": ""}).stderr
    assert not list(kit.dir.iterdir())


def test_systemd_accepts_the_unit(kit):
    require("systemd-analyze")
    unit = (ROOT / "packaging/dcpid.service").read_text()
    (kit.dir / "dcpid.service").write_text(unit.replace("/usr/bin/profkit", str(kit.profkit)))
    assert "dcpid.service" not in kit.execute("systemd-analyze", "verify", "./dcpid.service").stderr
    kit.execute("systemd-analyze", "security", "--offline=yes", "--threshold=45", "./dcpid.service")
