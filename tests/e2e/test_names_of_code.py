"""Functions, inlined calls and lines, from each compiler, linker and form of debug information."""
import os
import shutil
from pathlib import Path

import pytest

from harness import IS_X86, missing, require, require_root
from naming import CHAIN, CHAIN_NAMES, chain, place, sample
from programs import TARGETS

FORMS = [
    pytest.param("gcc", "-gdwarf-5", marks=pytest.mark.sanitize),
    ("gcc", "-gdwarf-2"),
    ("gcc", "-gdwarf-4"),
    ("gcc", "-gdwarf64"),
    ("gcc", "-O0"),
    ("gcc", "-gz=zlib"),
    ("gcc", "-gz=zlib-gnu"),
    ("gcc", "-flto"),
    ("gcc", "-no-pie -Wl,--build-id=none"),
    ("gcc", "-fuse-ld=gold -ffunction-sections -Wl,--gc-sections"),
    ("gcc", "-fuse-ld=mold"),
    ("clang", "-gdwarf-4"),
    pytest.param("clang", "-gdwarf-5 -ffunction-sections -fuse-ld=lld", marks=pytest.mark.sanitize),
]


@pytest.mark.parametrize("cc, flags", FORMS)
def test_inlined_calls_are_frames_with_lines(kit, cc, flags):
    require(cc)
    assert CHAIN in sample(kit, chain(kit, *flags.split(), cc=cc)).places("chain")


def test_sections_compressed_with_zstd(kit):
    program = chain(kit)
    kit.execute("objcopy", "--compress-debug-sections=zstd", program)
    assert "ZSTD" in kit.execute("readelf", "-St", program).stdout
    assert CHAIN in sample(kit, program).places("chain")


def test_without_debug_information_symbols_name_the_functions(kit):
    report = sample(kit, chain(kit, "-g0"))
    assert [(name, None) for name in CHAIN_NAMES] in report.places("chain")
    assert not [warning for warning in report.warnings if "chain" in warning]


def build_split(kit, cc, version):
    require(cc)
    kit.execute(cc, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c",
                TARGETS / "names/chain.c", TARGETS / "names/plugin.c")
    kit.execute(cc, "plugin.o", "chain.o", "-o", "chain")
    return kit.dir / "chain"


@pytest.mark.parametrize("cc, version, packer", [
    ("gcc", 4, "dwp"), ("gcc", 5, None),
    pytest.param("clang", 5, "llvm-dwp", marks=pytest.mark.sanitize)])
def test_split_dwarf_in_objects_and_in_a_package(kit, cc, version, packer):
    program = build_split(kit, cc, version)
    assert CHAIN in sample(kit, program).places("chain")
    if packer:
        require(packer)
        kit.execute(packer, "-o", "chain.dwp", "plugin.dwo", "chain.dwo")
        (kit.dir / "chain.dwo").unlink()
        assert CHAIN in sample(kit, program).places("chain")


def test_a_split_part_of_another_build_gives_no_lines(kit):
    program = build_split(kit, "gcc", 5)
    shutil.copy(kit.dir / "plugin.dwo", kit.dir / "chain.dwo")
    assert [(name, None) for name in CHAIN_NAMES] in sample(kit, program).places("chain")


@pytest.mark.sanitize
@pytest.mark.parametrize("link", ["shared.debug", "{}/shared.debug"])
def test_names_that_dwz_moved_to_a_shared_file(kit, link):
    require("dwz")
    program = chain(kit)
    shutil.copy(program, kit.dir / "twin")
    kit.execute("dwz", "-m", "shared.debug", "-M", link.format(kit.dir), "chain", "twin")
    assert b"middle" not in program.read_bytes()
    assert CHAIN in sample(kit, program).places("chain")


@pytest.mark.parametrize("cc, private", [("g++", "forward"), ("clang++", "forward(unsigned int)")])
def test_cxx_names(kit, cc, private):
    require(cc)
    stacks = sample(kit, kit.build("names/shapes.cc", cc=cc)).places("shapes")
    assert [
        ("main", place("shapes.cc", "main")),
        ("geometry::Shape<char>::operator()(unsigned int)", place("shapes.cc", "operator")),
        (f"geometry::(anonymous namespace)::Private::{private}", place("shapes.cc", "forward")),
        ("geometry::Shape<unsigned int>::measure(unsigned int const&) const",
         place("shapes.cc", "measure")),
        ("rest" if cc == "g++" else "rest(unsigned int)", place("rest.h", "rest")),
    ] in [stack[1:] for stack in stacks]


def lambdas_in(report):
    """For each marked line of lambdas.cc, the name of the function that it is in."""
    marks = {place("lambdas.cc", mark): mark
             for mark in ("first", "second", "outer", "inner", "functor", "in_main")}
    return {marks[line]: name for stack in report.places("lambdas") for name, line in stack
            if line in marks}


@pytest.mark.parametrize("flags", [pytest.param("-O2", marks=pytest.mark.sanitize), "-gdwarf-4",
                                   "-flto"])
def test_inlined_lambdas_of_gcc_are_numbered_within_their_function(kit, flags):
    assert lambdas_in(sample(kit, kit.build("names/lambdas.cc", flags))) == {
        "first": "shop::Till::open()::{lambda#1}::operator()",
        "second": "shop::Till::open()::{lambda#2}::operator()",
        "outer": "shop::Till::open()::{lambda#3}::operator()",
        "inner": "shop::Till::open()::{lambda#3}::operator()::{lambda#1}::operator()",
        "functor": "shop::Till::open()::{unnamed type#1}::operator()",
        "in_main": "main::{lambda#1}::operator()",
    }


def test_inlined_lambdas_of_clang_stay_apart(kit):
    require("clang++")
    names = lambdas_in(sample(kit, kit.build("names/lambdas.cc", cc="clang++")))
    assert len(set(names.values())) == 6
    assert names.pop("in_main").startswith("main::")
    assert all(name.startswith("shop::Till::open()::") for name in names.values())


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust_names(kit, flags):
    require("/usr/bin/rustc")
    stacks = sample(kit, kit.build("names/crab.rs", *flags)).places("crab")
    assert [
        ("crab::main", place("crab.rs", "main")),
        ("<crab::beach::Crab as crab::beach::Rest>::rest", place("crab.rs", "rest")),
        ("crab::beach::burrow", place("crab.rs", "burrow")),
    ] in [stack[-3:] for stack in stacks]


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"], ["-buildmode=pie", "-ldflags=-s -w"]],
                         ids=["whole", "stripped", "stripped-pie"])
def test_go_names_inlined_calls_and_lines(kit, flags):
    require("/usr/bin/go")
    stacks = sample(kit, kit.build("names/gopher.go", *flags)).places("gopher")
    stack = next(stack for stack in stacks if stack[-1][0] == "main.shovel")
    assert [name for name, _ in stack[:2]] == ["runtime.goexit", "runtime.main"]
    assert stack[2:-1] == [("main.main", place("gopher.go", "main")),
                           ("main.(*burrow).deepen", place("gopher.go", "deepen")),
                           ("main.dig", place("gopher.go", "dig"))]


@pytest.mark.parametrize("flags", [
    "-fuse-ld=bfd", "-Wl,-z,now", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold",
    "-fcf-protection -Wl,-z,ibtplt" if IS_X86 else "-no-pie"])
def test_a_plt_entry_is_named_after_its_function(kit, flags):
    program = kit.build("names/stuck_in_plt.c", "-Wl,-z,norelro", *flags.split())
    assert ["_start", "main", "getppid@plt"] in sample(kit, program).names("stuck_in_plt")


def test_libc_has_its_public_names_and_its_lines(kit):
    if not list(Path("/var/lib/dpkg/info").glob("libc6-dbg*.list")):
        missing("libc6-dbg is not installed")
    stacks = sample(kit, chain(kit)).within("libc.so.6")
    stack = next(stack for stack in stacks if stack[-1].name == "clock_nanosleep")
    assert [frame.name for frame in stack] == [
        "__libc_start_main", "__libc_start_call_main", "usleep", "nanosleep", "clock_nanosleep"]
    assert stack[2].place.startswith("usleep.c:")


def sample_kernel(kit):
    report = sample(kit, "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000",
                    env={"XDG_CACHE_HOME": str(kit.dir)})
    if not report.within("[kernel]"):
        pytest.skip("perf may not sample the kernel here")
    return {name for stack in report.names("[kernel]") for name in stack}


@pytest.mark.sanitize
def test_kernel_names_are_cached_and_a_bad_cache_is_replaced(kit):
    require_root()
    cache = kit.dir / "profkit/kernel-symbols"
    assert {"vfs_read", "read_zero"} <= sample_kernel(kit)
    assert cache.stat().st_mode & 0o077 == 0
    good = cache.read_bytes()

    cache.write_bytes(good.replace(b"\0read_zero\0", b"\0read_ZERO\0"))
    assert "read_ZERO" in sample_kernel(kit)

    of_another_boot = b"1 x" + cache.read_bytes()[3:]
    for bad in of_another_boot, good[:len(good) // 2]:
        cache.write_bytes(bad)
        assert "read_zero" in sample_kernel(kit)
        assert os.path.getsize(cache) > len(good) // 2
