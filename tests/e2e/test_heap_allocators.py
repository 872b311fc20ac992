"""Every function of every allocator is seen, and each block counts once."""
import re
from collections import Counter, defaultdict

import pytest

from harness import long_test, require
from heap_books import METRICS, heap, own_books

MB = 1 << 20
EVERY = [1, 64]  # the second takes the sampling's paths, and still every block of 4 KB
STATIC_TCMALLOC = ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]
WRAPPER = re.compile(
    r"operator new|mi_new|__r(dl|ust)_|(std|alloc|<std)::|(re)?alloc|aligned_malloc")


def assert_own_books(books, every=1):
    """What the C++ and Rust libraries put between a site and malloc is passed over."""
    found = defaultdict(Counter)
    for sample in books.samples:
        found[next(name for name in sample.stack if not WRAPPER.match(name))].update(sample.values)
    truth = {name: [site[metric] for metric in METRICS[:4]]
             for name, site in own_books(books.run.stdout).items()
             if every == 1 or not name.startswith("empty")}
    assert {name: [found[name][metric] for metric in METRICS[:4]] for name in truth} == truth
    assert not re.search("cannot be probed|no probe|keep up|overwritten|as held|has inlined",
                         " ".join(books.text.split()))


@pytest.mark.parametrize("name, cc, flags", [
    pytest.param("glibc", "gcc", [], marks=pytest.mark.sanitize),
    ("glibc", "gcc", ["-static"]),
    ("musl", "musl-gcc", []),
    ("musl", "musl-gcc", ["-static"]),
    ("jemalloc", "gcc", ["-DJEMALLOC", "-ljemalloc"]),
    ("jemalloc", "gcc", ["-DJEMALLOC", "-l:libjemalloc_pic.a", "-lm"]),
    ("tcmalloc", "gcc", ["-DTCMALLOC", "-ltcmalloc_minimal"]),
    ("tcmalloc", "gcc", ["-DTCMALLOC", *STATIC_TCMALLOC]),
    ("mimalloc", "gcc", ["-DMIMALLOC", "-lmimalloc"]),
    pytest.param("glibc", "gcc", ["-static-pie"], marks=long_test),
    pytest.param("glibc", "gcc", ["-O0", "-fno-plt", "-fuse-ld=lld"], marks=long_test),
])
def test_every_form_counts_once(kit, name, cc, flags):
    require(cc)
    program = kit.build("heap_probes/forms.c", "-fno-builtin", "-Werror=implicit", *flags, cc=cc)
    for every in EVERY:
        books = heap(kit, "--every", every, program)
        assert_own_books(books, every)
        assert books.json["heap"]["processes"][0]["allocator"] == name
        assert all(stack[1] == "main" and stack[-1] != "[truncated]"
                   for stack in books.stacks_of("by_calloc"))
        mapped = {site: (values["mmap_alloc_space"], values["mmap_inuse_space"])
                  for site, values in books.sites.items() if values["mmap_alloc_space"]}
        assert mapped == {"maps": (4 * MB, 2 * MB)}


@pytest.mark.parametrize("flags, words", [
    ([], []), (["-ljemalloc"], []), (["-ltcmalloc_minimal"], []), (["-lmimalloc"], ["no throws"]),
    pytest.param(["-static"], [], marks=long_test),
    pytest.param(["-l:libjemalloc_pic.a"], [], marks=long_test),
    pytest.param(STATIC_TCMALLOC, [], marks=long_test),
])
def test_new_and_delete_and_a_new_that_throws(kit, flags, words):
    program = kit.build("heap_probes/operators.cc", "-std=c++17", "-fno-builtin", *flags)
    plain = kit.execute(program, *words).stdout
    for every in EVERY:
        books = heap(kit, "--every", every, program, *words)
        assert books.run.stdout == plain
        assert_own_books(books)


def test_each_process_of_a_tree_has_its_own_allocator(kit):
    programs = [kit.build("heap_probes/forms.c", "-fno-builtin", "-Werror=implicit", *flags)
                for flags in (["-DJEMALLOC", "-ljemalloc"], ["-DMIMALLOC", "-lmimalloc"])]
    books = heap(kit, "--every", 64, "sh", "-c", '"$0"; "$1"; true', *programs)
    assert [process["allocator"] for process in books.json["heap"]["processes"]] == \
        ["glibc", "jemalloc", "mimalloc"]


def test_a_heap_that_is_destroyed_whole_is_warned_of(kit):
    program = kit.build("heap_probes/forms.c", "-fno-builtin", "-Werror=implicit", "-DMIMALLOC",
                        "-lmimalloc")
    assert "1 call of mi_heap_destroy" in str(
        heap(kit, program, env={"DESTROY": "1"}).json["warnings"])


def test_a_program_that_the_loader_is_told_to_run(kit):
    program = kit.build("heap_probes/forms.c", "-fno-builtin", "-Werror=implicit")
    assert_own_books(heap(kit, "--every", 1, "/lib64/ld-linux-x86-64.so.2", program))


def test_rusts_default_allocator(kit):
    require("/usr/bin/rustc")
    assert_own_books(heap(kit, "--every", 1, kit.build("heap_probes/boxes.rs")))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_functions_that_call_or_jump_to_one_another(kit, level):
    program = kit.build("heap_probes/own_allocator.c", level, "-fno-builtin-memcpy")
    for every in EVERY:
        books = heap(kit, "--every", every, program)
        assert_own_books(books)
        assert not books.sites["own_malloc"] and not books.total["mmap_alloc_space"]


@pytest.mark.parametrize("flags, culprits", [
    ([], ["malloc in takes_a_block and 1 more", "free in gives_a_block"]), (["-DREDIS"], [])])
def test_an_allocator_that_is_inlined(kit, flags, culprits):
    books = heap(kit, "--every", 1, kit.build("heap_probes/inlined.c", *flags))
    assert re.findall(r"has inlined (.*?) \(in ", str(books.json["warnings"])) == culprits
    if not culprits:
        assert_own_books(books)


def test_a_call_that_is_left_by_longjmp_hides_no_later_one(kit):
    books = heap(kit, "--every", 1, kit.build("heap_probes/own_allocator.c"), "leave")
    assert books.sites["goes_deeper_afterwards"]["inuse_space"] == 4096
    assert books.sites["is_left"]["inuse_space"] == 4096
    assert "1 call of the allocator ended where there is no probe" in books.text


@pytest.mark.parametrize("source, flags, message", [
    ("own_allocator.c", ["-static", "-s"], "it has no allocator that profkit recognises"),
    ("own_allocator.c", ["-DUNPROBEABLE"], "own_malloc in .* cannot be probed: "),
    ("own_allocator.c", ["-DUNPROBEABLE", "-shared", "-fPIC"], "own_malloc in .*libown.so cannot"),
])
def test_a_refused_command_does_not_run(kit, source, flags, message):
    is_library = "-shared" in flags
    program = kit.build(f"heap_probes/{source}", *flags, name="libown.so" if is_library else "")
    if is_library:
        program = kit.build("probe/empty.c", program)
    result = kit.run("heap", program, status=1)
    assert re.search(f"cannot profile the heap of {program}: {message}", result.stderr)
    assert result.stdout == ""


def test_children_that_cannot_be_probed_run_on_with_a_warning(kit):
    require("/usr/bin/go")
    program = kit.build("heap_probes/own_allocator.c", "-static", "-s")
    books = heap(kit, "sh", "-c", f"{program}; /usr/bin/go version && echo done")
    text = " ".join(books.text.split())
    assert books.run.stdout.endswith("done\n")
    assert f"{program} is not profiled: it has no allocator" in text
    assert re.search(r"Blocks are missing: cannot probe \S+: it is written in Go", text)
