"""The installed product: from the .deb, from the tarball, and from a clone into a prefix."""
import os
import re
import shutil
import subprocess

import pytest

from harness import IS_X86, long_test, NOBODY, require, require_root, x86_only, X86_TOOLS
from programs import PROFKIT, ROOT

# One after another: the packages are made once, and each install rewrites the build's one log.
pytestmark = pytest.mark.xdist_group("install")


@pytest.fixture(scope="module")
def unpacked(cache):
    """The two packages' files, made from the build under test."""
    require("dpkg-deb", "dpkg-shlibdeps")
    directory = cache / "packages"
    made = subprocess.run([ROOT / "scripts/package", directory], check=True, text=True,
                          stdout=subprocess.PIPE, env={**os.environ, "BUILD": str(PROFKIT.parent)})
    deb, tarball = made.stdout.split()
    subprocess.run(["dpkg-deb", "--raw-extract", deb, directory / "deb"], check=True)
    (directory / "moved away").mkdir()
    subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "-C", directory / "moved away"],
                   check=True)
    return {"deb": directory / "deb" / "usr", "tarball": directory / "moved away"}


def command_names(kit):
    names = re.findall(r"^  (\w+) {2,}\w", kit.run("--help").stdout, re.M)
    return [name for name in names if IS_X86 or name not in X86_TOOLS]


def check_every_tool(kit, prefix):
    """Runs each command on a real program, as an ordinary user."""
    require("sqlite3")
    used = set()

    def run(name, *arguments):
        used.add(name)
        link = prefix / "bin" / name
        command = [link] if link.exists() else [prefix / "bin/profkit", name]
        result = kit.execute(*command, *arguments, unprivileged=True, env={"DCPIDB": "db"})
        return result.stdout + result.stderr

    work = ["sqlite3", ":memory:", "with recursive c(x) as (select 1 union all select x + 1 from c "
            "where x < 200000) select sum(x) from c"]
    hot = "sqlite3VdbeExec"
    assert hot in run("sample", "--save", "run", "--html", "run.html", "--", *work)
    assert hot in run("report", "run") and hot in run("diff", "run", "run")
    if IS_X86:
        assert hot in run("dappprof", "-c", "-u", "libsqlite3", "--only", hot, *work)
        assert f"<- {hot} = " in run("dapptrace", "-u", "libsqlite3", "--only", hot, *work)
        assert "sqlite3_step" in run("perfcnt", "-f", "sqlite3", *work)
        assert "sqlite3" in run("heap", "--every", 1, *work)
        assert "[heap]" in run("dprof", "-pout", "placement", *work)
    else:
        (kit.dir / "placement").write_text("memories 1 in topology cube\nthreads 1\n")
    assert "20000100000" in run("dplace", "-place", "placement", *work)
    script = '"$0"/dcpilabel job "$@" && "$0"/dcpiflush && "$0"/dcpiepoch && "$@" && ' \
        '"$0"/dcpictl status && "$0"/dcpiquit'
    run("dcpid", "db", "--", "sh", "-c", script, prefix / "bin", *work)
    used |= set(re.findall(r"/(dcpi\w+)", script))
    assert hot in run("dcpiprof", "-epoch", "all", "-label", "job")
    assert hot in run("dcpilist", "-epoch", "all", hot, "libsqlite3")
    assert "libsqlite3" in run("dcpitopcounts", "-epoch", "all")
    epochs = sorted(path.name for path in (kit.dir / "db").glob("2*"))
    assert hot in run("dcpistats", "-set", epochs[0], "-set", epochs[1])
    assert "libsqlite3" in run("dcpicat", "run")
    assert "sqlite3" in run("dcpiscan", shutil.which("sqlite3"))
    assert "perf" in run("doctor")
    assert used == set(command_names(kit))


@pytest.mark.parametrize("package", ["deb", "tarball"])
def test_every_tool_runs_from_a_package(kit, unpacked, package):
    check_every_tool(kit, unpacked[package])


@long_test
def test_every_tool_runs_from_a_clone_installed_into_a_prefix(kit):
    kit.execute("git", "clone", ROOT.as_uri(), "clone")
    kit.execute("meson", "setup", "clone/build", "clone", "--prefix", kit.dir / "prefix")
    kit.execute("meson", "install", "-C", "clone/build", timeout=900)
    shutil.rmtree(kit.dir / "clone")
    check_every_tool(kit, kit.dir / "prefix")


def test_each_tool_gets_its_links_and_uninstalling_leaves_nothing(kit):
    build, root = PROFKIT.parent, kit.dir / "root"
    kit.execute("meson", "install", "-C", build, "--no-rebuild", "--destdir", root)
    tools, pages = (set(kit.execute(build / "packaging/describe", what).stdout.split())
                    for what in ("tools", "pages"))
    for folder in "bin", "completions":
        assert {path.name for path in root.rglob(f"{folder}/*") if path.is_symlink()} == tools
    assert {path.stem for path in root.rglob("man1/*.1")} == pages > tools >= {"sample"}
    kit.execute("ninja", "-C", build, "uninstall")
    assert [path for path in root.rglob("*") if path.is_symlink() or not path.is_dir()] == []


def test_the_tarball_runs_where_there_is_no_libc_and_no_shell(kit, unpacked):
    require_root()
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    shutil.copytree(unpacked["tarball"], kit.dir / "opt", symlinks=True)
    shutil.copy(kit.build("report/pipeline.c", "-static"), kit.dir)
    for name in "proc", "sys":
        (kit.dir / name).mkdir()
    script = "mount --rbind /proc proc && mount --rbind /sys sys && " \
        f'exec chroot --userspec={NOBODY}:{NOBODY} . "$@"'
    result = kit.execute("unshare", "--mount", "sh", "-c", script, "sh", "/opt/bin/sample",
                         "-file", "-", "--", "/pipeline", 100, 40)
    assert re.search(r"main  \(in pipeline\).*pipeline.c:", result.stdout)


def test_the_tarball_leaves_a_commands_environment_alone(kit, unpacked):
    launched = kit.execute(unpacked["tarball"] / "bin/sample", "--", "env")
    assert launched.stdout == kit.execute("env").stdout


def test_the_deb_names_its_libraries_and_has_the_unit(unpacked):
    root = unpacked["deb"].parent
    assert re.search(r"^Depends: .*libdw1", (root / "DEBIAN/control").read_text(), re.M)
    unit = (root / "lib/systemd/system/dcpid.service").read_text()
    program = re.search(r"^ExecStart=/(\S+)", unit, re.M)[1]
    assert (root / program).exists()


def test_every_command_has_help_examples_a_version_and_a_man_page(kit, unpacked):
    require("man")
    pages = unpacked["deb"] / "share/man/man1"
    for name in command_names(kit):
        text = kit.run(name, "--help").stdout
        assert "\nExamples:\n" in text and kit.run(name, "--version").stdout.startswith("profkit ")
        [page] = [*pages.glob(f"{name}.1.gz"), *pages.glob(f"profkit-{name}.1.gz")]
        shown = kit.execute("man", "--warnings", "-l", page, env={"MANWIDTH": "200"})
        assert shown.stderr == ""
        assert set(re.findall(r"--[a-z][\w-]+", text)) <= set(re.findall(r"--[\w-]+", shown.stdout))


@pytest.mark.parametrize("line, expected", [
    ("profkit dpl", ["dplace"]), ("profkit report --form", ["--format"]),
    ("profkit report a --format f", ["folded"]), ("profkit report a", []),
    ("sample 5 --merge", ["--merge-threads"]), ("sample -- dpkg-de", ["dpkg-deb"]),
    pytest.param("dprof -ms 5 dpkg-de", ["dpkg-deb"], marks=x86_only),
    pytest.param("dprof df --ht", [], marks=x86_only)])
def test_completion(kit, unpacked, line, expected):
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _profkit; echo "${COMPREPLY[@]}"'
    file = unpacked["deb"] / "share/bash-completion/completions" / line.split()[0]
    offered = kit.execute("bash", "-c", script, file, *line.split()).stdout.split()
    assert sorted(set(offered)) == expected
