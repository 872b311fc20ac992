"""Code that is deleted, replaced, unloaded, generated, contained or oddly named."""
import os
import resource
import shutil
from pathlib import Path

import pytest

from containers import contained
from harness import NOBODY, require_root, wait_until, x86_only
from naming import (CHAIN, Named, by_build_id, chain, nameless, plugin, sample,
                    split_off_debug_file, warning_about)
from probing import probe

SOURCES = pytest.mark.parametrize("deny", [(), ("perf_event_open",)], ids=["perf", "ptrace"])


def is_resting(pid):
    return Path(f"/proc/{pid}/syscall").read_text().split()[0] == "230"  # clock_nanosleep


def attach(kit, pid, **process):
    wait_until(lambda: is_resting(pid), "the target to rest")
    return Named(kit.run("sample", pid, 0.05, "-file", "-", **process).stdout)


@SOURCES
@pytest.mark.parametrize("change", ["rm chain", "cp /bin/true new && mv new chain"])
def test_the_program_is_deleted_or_replaced_during_the_run(kit, change, deny):
    report = sample(kit, chain(kit), 60000, change, deny=deny, unprivileged=True)
    assert CHAIN in report.places("chain")
    assert not [warning for warning in report.warnings if "chain" in warning]


def test_the_program_was_replaced_before_attaching(kit):
    program = chain(kit)
    target = kit.spawn(program, 60_000_000)
    program.unlink()
    shutil.copy("/bin/true", program)
    assert CHAIN in attach(kit, target.pid).places("chain")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("has_debug_file", [False, True])
def test_a_library_that_was_deleted_before_attaching_is_read_from_memory(kit, has_debug_file,
                                                                         linker):
    """Only root may open a deleted file through /proc/PID/map_files."""
    original = plugin(kit, "first", "-DREST_US=60000000", f"-fuse-ld={linker}")
    library = Path(shutil.copy(original, kit.dir / "gone.so"))
    expected = ["plugin_run", *nameless(kit, library, "gone.so", "first")]
    if has_debug_file:
        split_off_debug_file(kit, library, by_build_id(kit, library, kit.dir))
        expected = ["plugin_run", "first", "rest"]
    target = kit.spawn(kit.build("names/plugin_host.c"), library, unprivileged=True)
    wait_until(lambda: is_resting(target.pid), "the library to run")
    library.unlink()
    report = attach(kit, target.pid, unprivileged=True, env={"PROFKIT_DEBUG_PATH": str(kit.dir)})
    assert expected in report.names("gone.so")


@SOURCES
def test_another_library_takes_the_addresses_of_an_unloaded_one(kit, deny):
    report = sample(kit, kit.build("names/plugin_host.c"), plugin(kit, "first"),
                    plugin(kit, "other"), deny=deny)
    first_address, other_address = report.stdout.split()
    assert first_address == other_address
    assert ["plugin_run", "first", "rest"] in report.names("first.so")
    assert ["plugin_run", "other", "rest"] in report.names("other.so")


def take_turns(kit, change, *flags):
    """The host's arguments to run two libraries of one size and date from one path."""
    for name in "first", "other":
        shutil.copy(plugin(kit, name, *flags), kit.dir / f"{name}.so")
        os.utime(kit.dir / f"{name}.so", (1e9, 1e9))
    assert (kit.dir / "first.so").stat().st_size == (kit.dir / "other.so").stat().st_size
    return ["!cp -p first.so live.so", "./live.so", f"!{change}", "./live.so"]


@SOURCES
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build-id", "none"])
@pytest.mark.parametrize("change", ["rm live.so; cp other.so live.so", "cp other.so live.so",
                                    "rm live.so; cp -p other.so live.so", "cp -p other.so live.so",
                                    "mv other.so live.so"])
def test_a_new_library_has_the_path_inode_and_address_of_an_old_one(kit, change, flags, deny):
    """ext4 and xfs give a freed inode number out again at once; `cp` alone keeps it anywhere."""
    report = sample(kit, kit.build("names/plugin_host.c"), *take_turns(kit, change, *flags),
                    deny=deny)
    assert ["plugin_run", "first", "rest"] in report.names("live.so")
    assert ["plugin_run", "other", "rest"] in report.names("live.so")


@SOURCES
def test_a_new_library_that_is_deleted_at_once_gets_no_old_names(kit, deny):
    """It deletes itself while it is loaded, and only it calls `sleep`."""
    second = plugin(kit, "other", "-DDELETES=\"live.so\"")
    shutil.copy(plugin(kit, "first"), kit.dir / "live.so")
    report = sample(kit, kit.build("names/plugin_host.c"), "./live.so",
                    f"!cat {second} >live.so", "./live.so", deny=deny)
    sleeping = [stack for stack in report.names("live.so", "libc.so.6") if "sleep" in stack]
    assert sleeping and not [stack for stack in sleeping if "first" in stack]


def test_probes_are_planned_afresh_for_a_new_library_in_an_old_inode(kit):
    report = probe(kit, "dappprof", "-c", "-U", kit.build("names/plugin_host.c"),
                   *take_turns(kit, "cp -p other.so live.so"))
    assert (report["COUNT"]["first"], report["COUNT"]["other"]) == (1, 1)


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build-id", "none"])
def test_a_small_library_that_is_overwritten_in_place_keeps_its_names(kit, flags):
    shutil.copy(plugin(kit, "first", *flags), kit.dir / "live.so")
    report = sample(kit, kit.build("names/plugin_host.c"), "./live.so",
                    f"!cp {plugin(kit, 'other', *flags)} live.so", "./live.so", "!: >live.so")
    assert ["plugin_run", "first", "rest"] in report.names("live.so")
    assert ["plugin_run", "other", "rest"] in report.names("live.so")


@pytest.mark.sanitize
@pytest.mark.parametrize("change", [": >live.so", "cat {} 1<>live.so"], ids=["cut", "rewritten"])
def test_a_large_library_that_is_overwritten_loses_its_names_unless_read_at_once(kit, change):
    def run(*options):
        (kit.dir / "live.so").write_bytes(plugin(kit, "first").read_bytes() + bytes(4 << 20))
        return sample(kit, kit.build("names/plugin_host.c"), "./live.so",
                      "!" + change.format(plugin(kit, "other")),
                      options=options)

    report = run()
    assert {name for stack in report.names("live.so") for name in stack} == {"???"}
    assert "overwritten during the run" in warning_about(report, "live.so")
    assert ["plugin_run", "first"] in run("-mayDie").names("live.so")


@SOURCES
def test_a_program_that_is_execd_over_keeps_its_names(kit, deny):
    host = kit.build("names/plugin_host.c", "-no-pie")
    report = sample(kit, host, plugin(kit, "first"), "=" + str(chain(kit, "-no-pie")), deny=deny)
    before = report.names("plugin_host", "first.so")
    assert ["_start", "main", "plugin_run", "first", "rest"] in before
    assert CHAIN in report.places("chain")


@SOURCES
def test_children_that_live_for_20_ms_are_named(kit, deny):
    program = chain(kit)
    report = sample(kit, "sh", "-c", f"for i in 1 2 3 4 5; do {program} 20000; done", deny=deny)
    assert CHAIN in report.places("chain")


def test_more_images_than_descriptors(kit):
    pattern = plugin(kit, "p000", "-Wl,--build-id=none", "-DREST_US=4000").read_bytes()
    names = [f"p{number:03}" for number in range(150)]
    for name in names:
        (kit.dir / f"{name}.so").write_bytes(pattern.replace(b"p000", name.encode()))
    report = sample(kit, kit.build("names/plugin_host.c"), *(f"./{name}.so" for name in names),
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)))
    named = [name for name in names if ["plugin_run", name, "rest"] in report.names(f"{name}.so")]
    assert len(named) > 48
    assert not [warning for warning in report.warnings if "No names in p0" in warning]


JIT_STACK = ["_start", "main", "callback", "rest"]


def run_jit(kit, *command, **process):
    report = sample(kit, *command, **process)
    Path(report.stdout.strip()).unlink(missing_ok=True)
    return report


def through_jit(name):
    return [*JIT_STACK[:2], name, *JIT_STACK[2:]]


@SOURCES
@pytest.mark.sanitize
def test_a_growing_jit_map_names_generated_code(kit, deny):
    names = "JS:*first /srv/app.js:3:13", "int Demo.second(int)"
    report = run_jit(kit, kit.build("names/jit.c"), *names, deny=deny, unprivileged=True)
    for name in names:
        assert through_jit(name) in report.names("jit", "[jit]")


@pytest.mark.parametrize("change, reason", [
    (f"chown {NOBODY} $map", "belongs to another user"),
    ("touch -d yesterday $map", "is older than the process"),
    ("mv $map moved; ln -s $PWD/moved $map", "is a symbolic link"),
    ("rm $map; mkfifo $map", "is not a regular file"),
    ("rm $map", "node --perf-basic-prof"),
])
def test_a_jit_map_that_is_not_the_targets_own_is_not_used(kit, change, reason):
    if change.startswith("chown"):
        require_root()
    report = run_jit(kit, "sh", "-c", f"map=$({kit.build('names/jit.c')} f); echo $map; {change}")
    assert through_jit("???") in report.names("jit", "[jit]")
    assert reason in warning_about(report, "[jit]")


def install_in_container(kit):
    """Inside, a stripped chain stands at a path where this machine has another program, and its
    debug file is behind an absolute link that leads nowhere outside."""
    program = chain(kit)
    link = by_build_id(kit, program, Path("/usr/lib/debug"))
    split_off_debug_file(kit, program, kit.dir / "chain.debug")
    inside = kit.dir / "inside"
    inside.mkdir()
    shutil.copy("/bin/true", inside / "chain")
    return (f"mount -t tmpfs none {inside}; cp chain chain.debug {inside}; rm chain.debug; "
            f"mount -t tmpfs none /usr/lib/debug; mkdir -p {link.parent}; "
            f"ln -s {inside}/chain.debug {link}; exec {inside}/chain")


@SOURCES
def test_a_container_is_named_from_its_own_files_after_it_has_gone(kit, deny):
    report = sample(kit, *contained(kit, install_in_container(kit) + " 200000"), deny=deny)
    assert CHAIN in report.places("chain")


@SOURCES
def test_attaching_to_a_process_in_a_container(kit, deny):
    outer = kit.spawn(*contained(kit, install_in_container(kit) + " 60000000"))
    children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
    pid = int(wait_until(children.read_text, "the container to start"))
    assert CHAIN in attach(kit, pid, deny=deny).places("chain")


def test_a_containers_jit_map_is_in_its_own_tmp_under_its_own_id(kit):
    shutil.copy(kit.build("names/jit.c"), kit.dir)
    report = sample(kit, *contained(kit, "exec 3<jit; mount -t tmpfs none /tmp; cat <&3 >/tmp/jit; "
                                         "chmod +x /tmp/jit; exec /tmp/jit first second"))
    assert report.stdout == "/tmp/perf-1.map\n"
    assert through_jit("second") in report.names("jit", "[jit]")


@SOURCES
def test_profkit_works_inside_a_container(kit, deny):
    program = chain(kit)
    script = (f"{kit.profkit} sample -file launched.txt -- {program}; {program} 60000000 & "
              "until grep -q '^230 ' /proc/$!/syscall; do :; done; "
              f"{kit.profkit} sample $! 0.05 -file attached.txt")
    kit.execute(*contained(kit, script), deny=deny)
    for name in "launched.txt", "attached.txt":
        assert CHAIN in Named((kit.dir / name).read_text()).places("chain")


def test_profkit_refuses_the_proc_of_another_pid_namespace(kit):
    command = contained(kit, f"{kit.profkit} sample -- true")
    command.remove("--mount-proc")
    assert "another PID namespace" in kit.execute(*command, status=1).stderr


ODD = b"a b;\n\x1b[2J\xff"
SHOWN = r"a b;\x0a\x1b[2J\xff"


@SOURCES
@pytest.mark.sanitize
def test_odd_bytes_in_paths_symbols_and_thread_names_stay_text(kit, deny):
    odd = os.fsdecode(ODD)
    program = kit.dir / odd
    kit.execute("objcopy", f"--redefine-sym=odd={odd}</script>", kit.build("names/odd_names.c"),
                program)
    report = sample(kit, program, odd, options=["--save", "saved"], deny=deny)
    unsplit = SHOWN.replace(";", r"\x3b")
    assert ["_start", "main", unsplit + "</script>", "rest"] in report.names(SHOWN)
    assert report.threads == [unsplit]
    folded = kit.run("report", "saved", "--format", "folded").stdout
    assert ";main;" + unsplit + "</script>;rest;" in folded
    assert kit.run("report", "saved").stdout == report.text
    as_json = kit.run("report", "saved", "--format", "json").stdout
    for output in report.text, report.stderr, folded, as_json:
        assert "\x1b" not in output and "\udcff" not in output


@x86_only
@SOURCES
def test_a_32_bit_program_is_refused_by_name(kit, deny):
    program = chain(kit, "-m32")
    try:
        kit.execute(program, 1)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    report = sample(kit, program, deny=deny)
    assert any("chain is a 32-bit program" in warning for warning in report.warnings)
    assert not report.within("chain")


def test_a_name_in_a_warning_cannot_steer_the_terminal(kit):
    program = shutil.copy(chain(kit), kit.dir / "a\x1b[31m")
    result = kit.run("sample", "-subst", program, plugin(kit, "first"), "-file", "/dev/null",
                     "--", program)
    assert "a\\x1b[31m and its substitute" in result.stderr and "\x1b" not in result.stderr
