"""Profiles that several tests of the page share."""
from synthetic import Frame, Profile

MEBIBYTE = 1 << 20
STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
PAIR = f"std::pair<{STRING} const, long>"
# As the demangler writes them, each with the end that must stay.
LONG_NAMES = {
    f"std::_Hashtable<{STRING}, {PAIR}, std::allocator<{PAIR} > >::_M_rehash(unsigned long, "
    "unsigned long const&)": "_M_rehash",
    f"void std::vector<{PAIR}, std::allocator<{PAIR} > >::_M_realloc_insert<{PAIR} >({PAIR}*, "
    f"{PAIR}&&)": "_M_realloc_insert",
    f"std::basic_ostream<char, std::char_traits<char> >& std::operator<< <char>(std::ostream&, "
    f"{STRING} const&)": "operator<<",
    f"(anonymous namespace)::load({STRING} const&)::{{lambda({PAIR}&)#1}}::operator()({PAIR}&) "
    "const": "operator()",
    f"std::_Rb_tree_iterator<{PAIR} >::operator->() const": "operator->",
}


def dprof_profile(bucket_size):
    return Profile("dprof", bucket_size=bucket_size, types=[
        (name, "count") for name in ("samples", "reads", "writes", "false_sharing")])


def memory_profile():
    """Of 1,000 samples, 640 read the first eighth of 32 MiB, 80 write its last 512 KiB, 30 are on
    a flag in the same bucket as its start, and 250 have no address."""
    start, bucket = 0x10000000, MEBIBYTE // 16
    profile = dprof_profile(bucket)
    sweep, poke = Frame("sweep", 0x100, line=7, file="a.c"), Frame("poke", 0x200, 0, 9, "a.c")
    array = dict(object="array", object_start=start + 64, field="array[*].key", thread="t",
                 found="from the registers")
    for i in range(64):
        profile.add([sweep], 10, 10, 0, 0, address=start + i * bucket, thread_number=0, **array)
    for i in range(504, 512):
        profile.add([poke], 10, 0, 10, 0, address=start + i * bucket, thread_number=1, **array)
    profile.add([Frame("check", 0x300, 0, 3, "b.c")], 30, 30, 0, 0, address=start, object="flag",
                object_start=start, thread="t", thread_number=0, found="from the registers")
    profile.add([sweep], 250, 0, 0, 0, thread="t", thread_number=0, found="touching no memory")
    return profile


def shared_line():
    """Two threads on neighbouring fields, from functions with long names."""
    profile = dprof_profile(64)
    for thread, (name, field) in enumerate(zip(LONG_NAMES, ["left", "right"])):
        frame = Frame(name, 0x100 * (thread + 1), line=1234 + thread, file="hashtable.h")
        common = dict(thread_number=thread, thread="t", object="pair", object_start=0x4000,
                      field=f"pair.{field}")
        profile.add([frame], 50, 0, 50, 0, address=0x4000, found="from the registers", **common)
        profile.add([frame], 0, 0, 0, 50, cache_line=0x4000, interleavings=30, offset=8 * thread,
                    size=8, access="write", **common)
    return profile
