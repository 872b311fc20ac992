"""The build for arm64, in a guest: its package, and the other files' tests that concern the CPU."""
import os
import re
import subprocess

import pytest

import arm64_guest
from harness import X86_TOOLS, long_test, x86_only
from programs import ROOT

pytestmark = [long_test, x86_only, pytest.mark.guest]

# For each boot: the size of a page, the CPUs, and what to run from each file.
BOOTS = {
    "shares": ("4k", 1, {
        "sample_shares": "cpu_shares or phases_of or cpu_option or kernel_frames",
        "sample_timeline": "stall_of_waiting or parts_of_a_run",
        "sample_holders": "has_its_name or chain_of_three or named_with_its_cycle"}),
    "tools": ("4k", 1, {
        "dcpi_daemon": "flush_epoch or ordinary_user or without_perf or jit_code",
        "dcpi_listing": "", "doctor": "", "names_of_code": "plt_entry"}),
    "runtimes": ("4k", 1, {
        "python": "system and (shares_and or idle_threads or gil_goes)",
        "java": "system and (shares_and or jstack) or unknown_version",
        "javascript": "system and (shares_and or every_kind) or unknown_version"}),
    "stacks": ("4k", 1, {
        "sample_stacks": "awkward or prologues or vfork or linking or generated or ends_in_exit "
                         "or recursion or depth_limit or cannot_be_finished or sleeper"}),
    "instructions": ("4k", 1, {"every_instruction": "", "javascript": "system and no_instruction"}),
    "programs": ("4k", 1, {
        "sample_stacks": "attached_to or gdb"}),
    "stops": ("4k", 2, {
        "sample_harmless": "waits or transfers or sigkill or signals_timers or continued or "
                           "suspending or already_traced or main_thread_has or ptrace_denied or "
                           "handle",
        "stops_and_signals": "(sample and (only_the_target or arrives_once or not_followed)) or "
                             "lone or not_idle or very_first or targets_own"}),
    "large pages": ("16k", 1, {
        "sample_shares": "cpu_shares",
        "sample_timeline": "stall_of_waiting or parts_of_a_run",
        "sample_stacks": "awkward or recursion or keeps_its_caller",
        "sample_harmless": "waits_have or transfers or handle"}),
}


@pytest.mark.parametrize("name", BOOTS)
def test_in_the_guest(tmp_path, name):
    pages, cpus, chosen = BOOTS[name]
    steps = {file: "CI=true PROFKIT_LONG_TESTS=1 python3 -m pytest -q --tb=short "
                   f"tests/e2e/test_{file}.py -k '{tests}'" for file, tests in chosen.items()}
    results = arm64_guest.run(tmp_path, pages, {"page": "getconf PAGESIZE", **steps}, cpus=cpus)
    assert int(results["page"].stdout) == int(pages[:-1]) * 1024
    for file in chosen:
        print(results[file].stdout)
    assert [file for file in chosen if results[file].status or
            not re.search(r"^\d+ passed", results[file].stdout, re.M)] == []


WORK = "sqlite3 :memory: 'with recursive c(x) as (select 1 union all select x + 1 from c " \
    "where x < 300000) select sum(x) from c'"
FIXTURES = ("format-1", "timeline-1", "latency-1", "heap-1", "scripts-1")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arm64")
    deb, tarball = subprocess.run([ROOT / "scripts/package", directory / "packages"], check=True,
                                  env={**os.environ, "ARCH": "arm64"}, text=True,
                                  stdout=subprocess.PIPE).stdout.split()
    return arm64_guest.run(directory, "4k", {
        "install": "dpkg -i /profkit.deb",
        "sample": f"as_user sample --save /out/run.pb.gz -file /out/run.txt -- {WORK}",
        "tarball": "mkdir -p /opt/p; tar -xf /profkit.tar.gz --strip-components=1 -C /opt/p\n"
                   f"as_user /opt/p/bin/sample -file - -- {WORK}",
        "dcpid": f"as_user dcpid /out/db -- {WORK} >/dev/null; dcpiprof -db /out/db",
        "dcpilist": "dcpilist -db /out/db sqlite3VdbeExec libsqlite3",
        "doctor": "as_user profkit doctor",
        **{tool: f"profkit {tool} true" for tool in X86_TOOLS},
        **{name: f"profkit report tests/fixtures/{name}.pb.gz" for name in FIXTURES},
    }, {"/profkit.deb": deb, "/profkit.tar.gz": tarball})


def test_the_packages_profile_a_program(installed):
    installed["install"].check()
    assert installed["sample"].check().stdout == "45000150000\n"
    for report in (installed.files / "run.txt").read_text(), installed["tarball"].check().stdout:
        assert re.search(r"^Code Type: +ARM64", report, re.M) and "sqlite3VdbeExec" in report


def test_instructions_are_listed(installed):
    assert "sqlite3VdbeExec" in installed["dcpid"].check().stdout
    assert re.search(r"\bstp +x29, x30, \[sp", installed["dcpilist"].check().stdout)


def test_the_tools_that_are_left_out_say_so_by_name(installed):
    assert "not in the build for" in installed["doctor"].check().stdout
    for tool in X86_TOOLS:
        assert re.search(rf"\b{tool}: this tool is not in", installed[tool].check(1).stderr)


def test_either_build_reports_on_the_others_profiles(kit, installed):
    for name in FIXTURES:
        here = kit.run("report", ROOT / f"tests/fixtures/{name}.pb.gz")
        assert installed[name].check().stdout == here.stdout
    assert kit.run("report", installed.files / "run.pb.gz").stdout == \
        (installed.files / "run.txt").read_text()
    assert kit.run("dcpiprof", "-db", installed.files / "db").stdout == installed["dcpid"].stdout
    listing = kit.run("dcpilist", "-db", installed.files / "db", "sqlite3VdbeExec", "libsqlite3")
    assert "only sampled addresses show" in listing.stdout
