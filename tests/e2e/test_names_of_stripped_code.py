"""Debug files, damaged files, and what is said when there are no names."""
import lzma
import random
import re
import struct

import pytest

from harness import require
from naming import (CHAIN, CHAIN_NAMES, by_build_id, chain, nameless, nameless_chain, sample,
                    split_off_debug_file, warning_about)


@pytest.mark.sanitize
def test_a_debug_file_is_found_by_build_id(kit):
    program = chain(kit)
    split_off_debug_file(kit, program, by_build_id(kit, program, kit.dir / "store"))
    report = sample(kit, program, env={"PROFKIT_DEBUG_PATH": f"/nonexistent:{kit.dir}/store"})
    assert CHAIN in report.places("chain")


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build-id", "checksum"])
@pytest.mark.parametrize("where", ["{}", "{}/.debug", "{0}/store{0}"])
def test_a_debug_file_is_found_by_its_link(kit, where, flags):
    program = chain(kit, *flags)
    debug_file = split_off_debug_file(kit, program, kit.dir / where.format(kit.dir) / "chain.dbg")
    kit.execute("objcopy", f"--add-gnu-debuglink={debug_file}", program)
    report = sample(kit, program, env={"PROFKIT_DEBUG_PATH": f"{kit.dir}/store"})
    assert CHAIN in report.places("chain")


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build-id", "checksum"])
def test_the_debug_file_of_another_build_is_refused(kit, flags):
    program = chain(kit, *flags)
    debug_file = split_off_debug_file(kit, program, kit.dir / "chain.dbg")
    kit.execute("objcopy", f"--add-gnu-debuglink={debug_file}", program)
    kit.execute("objcopy", "--only-keep-debug", kit.build("names/chain.c", "-O0"), debug_file)
    report = sample(kit, program)
    assert nameless_chain(kit, *flags) in report.names("chain")
    assert f"{debug_file} is damaged or of another build" in warning_about(report, "chain")


@pytest.mark.sanitize
def test_mini_debug_info(kit):
    program = chain(kit)
    symbols = split_off_debug_file(kit, program, kit.dir / "symbols")
    kit.execute("objcopy", "--decompress-debug-sections", "--strip-debug", symbols)
    symbols.write_bytes(lzma.compress(symbols.read_bytes()))
    kit.execute("objcopy", f"--add-section=.gnu_debugdata={symbols}", program)
    assert CHAIN_NAMES in sample(kit, program).names("chain")


def remove_section_headers(program):
    data = bytearray(program.read_bytes())
    struct.pack_into("<Q", data, 40, 0)
    struct.pack_into("<2H", data, 60, 0, 0)
    program.write_bytes(data)


@pytest.mark.parametrize("has_sections", [True, False])
def test_a_stripped_function_never_takes_the_name_of_the_nearest_export(kit, has_sections):
    flags = "-rdynamic", "-fno-toplevel-reorder"
    program = chain(kit, *flags)
    kit.execute("strip", program)
    if not has_sections:
        remove_section_headers(program)
    unstripped = kit.build("names/chain.c", *flags)
    exported, hidden = nameless(kit, unstripped, "chain", "exported", "hidden")
    assert exported < hidden
    assert ["_start", "main", hidden] in sample(kit, program).names("chain")


def test_the_warning_gives_the_share_and_the_package(kit):
    require("dpkg", "sqlite3")
    query = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 500000) "
             "select sum(i) from n")
    report = sample(kit, "sqlite3", ":memory:", query, options=["--cpu"])
    image = next(frame.image for stack in report.stacks for frame in stack
                 if frame.name.startswith("sqlite3VdbeExec"))
    warning = warning_about(report, image)
    assert "(usually libsqlite3-0-dbgsym), or set DEBUGINFOD_URLS" in warning

    def share(holds):
        count = sum(count for stack, count in report.stacks.items() if holds(stack))
        return 100 * count / report.stacks.total()

    own = share(lambda stack: stack[-1].name.startswith(image + "+0x"))
    anywhere = share(lambda stack: any(frame.name.startswith(image + "+0x") for frame in stack))
    told = [float(number) for number in re.findall(r"([\d.]+)%", warning)]
    assert told == pytest.approx([own, anywhere], abs=0.06)


def test_a_substitute_lends_its_names(kit):
    program = chain(kit)
    kit.execute("strip", program)
    report = sample(kit, program, options=["-subst", "chain", kit.build("names/chain.c")])
    assert CHAIN in report.places("chain")
    assert not [warning for warning in report.warnings if "chain" in warning]

    other = kit.build("names/chain.c", "-O0")
    options = ["-subst", "./chain", other, "-subst", "libnone.so", other]
    report = sample(kit, program, options=options)
    assert any("build ids" in warning and "differ" in warning for warning in report.warnings)
    assert any("No image called libnone.so" in warning for warning in report.warnings)


def section_of(kit, path, name):
    listing = kit.execute("readelf", "-SW", path, status=None).stdout
    offset, size = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", listing).groups()
    return int(offset, 16), int(size, 16)


def scramble(kit, path, name, seed):
    offset, size = section_of(kit, path, name)
    data = bytearray(path.read_bytes())
    data[offset:offset + size] = random.Random(seed).randbytes(size)
    path.write_bytes(data)


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [[], ["-gz"]], ids=["plain", "compressed"])
def test_corrupt_dwarf_costs_only_the_lines(kit, flags):
    program = chain(kit, *flags)
    scramble(kit, program, ".debug_info", 1)
    assert [(name, None) for name in CHAIN_NAMES] in sample(kit, program).places("chain")


@pytest.mark.sanitize
def test_a_corrupt_symbol_table_is_made_up_for_by_dwarf(kit):
    program = chain(kit)
    scramble(kit, program, ".symtab", 2)
    assert CHAIN[1:] in [stack[1:] for stack in sample(kit, program).places("chain")]


@pytest.mark.sanitize
def test_a_corrupt_unwind_table_costs_the_callers_at_most(kit):
    program = chain(kit)
    scramble(kit, program, ".eh_frame", 3)
    stacks = [[frame.name for frame in stack if frame.image == "chain"]
              for stack in sample(kit, program).stacks]
    assert ["hidden", "middle", "rest"] in [stack[-3:] for stack in stacks]


@pytest.mark.sanitize
def test_a_truncated_program_costs_its_names(kit):
    program = chain(kit)
    program.write_bytes(program.read_bytes()[:section_of(kit, program, ".debug_info")[0] + 100])
    report = sample(kit, program)
    assert nameless_chain(kit) in report.names("chain")
    assert "is truncated or damaged" in warning_about(report, "chain")


@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_truncated_debug_file_costs_its_names(kit, kept):
    program = chain(kit)
    debug_file = split_off_debug_file(kit, program, by_build_id(kit, program, kit.dir))
    debug_file.write_bytes(debug_file.read_bytes()[:int(debug_file.stat().st_size * kept)])
    report = sample(kit, program, env={"PROFKIT_DEBUG_PATH": str(kit.dir)})
    assert nameless_chain(kit) in report.names("chain")
    assert f"{debug_file} is damaged" in warning_about(report, "chain")
