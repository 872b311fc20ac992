"""Small profiles whose every number is known."""
from synthetic import MILLISECOND, Frame, Image, Profile, calls_profile

LIBX = Image("/usr/lib/libx.so.1", 0x7f3a10000000, 0x9000, "cd34")
MAIN_THREAD = dict(pid=4242, tid=4242, thread="demo")
AWKWARD_NAMES = ["two words", "line\nbreak", "a;b", "\x1b[31mred", "bad\udcff",
                 "</script><img src=x onerror=alert(1)>", "<!--<script>", 'q"\\']
AS_SHOWN = ["two words", "line\\x0abreak", "a;b", "\\x1b[31mred", "bad\\xff",
            "</script><img src=x onerror=alert(1)>", "<!--<script>", 'q"\\']


def sample_profile(**properties):
    return Profile(pid=4242, process="demo", path="/usr/bin/demo", **properties)


def demo(source="demo.c", **properties):
    """main 900 (parse 300, scan 600 below it), and a worker that waits for 900."""
    profile = sample_profile(**properties)
    main = Frame("main", 0x1120, 41, 30, source)
    for offset, count in (8, 300), (16, 200), (24, 100):
        profile.add([main, Frame("parse", 0x1280, 88, 12, source), Frame("scan", 0x1300, offset)],
                    count, state="running", **MAIN_THREAD)
    profile.add([main, Frame("parse", 0x1280, 20, 9, source)], 300, state="kernel", **MAIN_THREAD)
    wait = [Frame("libx.so.1+0x5940", 0x5940, 24, image=LIBX)]
    worker = dict(pid=4242, tid=4243, thread="worker")
    profile.add(wait, 890, state="blocked", syscall="futex", futex=0x1000, **worker)
    profile.add(wait, 10, state="runnable", **worker)
    return profile


def awkward():
    """Each awkward name as a function, thread, file and image."""
    profile = Profile(pid=1, process=AWKWARD_NAMES[5], warning="".join(AWKWARD_NAMES))
    for i, name in enumerate(AWKWARD_NAMES):
        image = Image("/" + name.replace("/", "_"), 0x10000 * (i + 1), build_id=f"{i:02}")
        profile.add([Frame(name, line=1, file=name, image=image)], 100 - i, pid=1, tid=i + 1,
                    thread=name, state="blocked", syscall=name)
    return profile


def flat(counts, **options):
    """Functions below main with these counts."""
    profile = sample_profile(**options)
    for name, count in counts.items():
        profile.add(["main", name], count, state="running", **MAIN_THREAD)
    return profile


def with_idle_thread() -> Profile:
    """`wait` is long where that is usual, under `idle`, and once in a worker, where it is not."""
    profile = calls_profile(slowest=2, duration=10**10)
    for stack, usual, start, length, tid in (
            (["idle"], [900 * MILLISECOND] * 5, 0, 900 * MILLISECOND, 50),
            (["idle", "wait"], [], 1000, 899 * MILLISECOND, 50),
            (["wait"], [10_000] * 1000, 2 * 10**9, 121 * MILLISECOND, 51),
            (["wait", "lock"], [], 2 * 10**9 + 1000, 100 * MILLISECOND, 51),
            (["wait", "lock", "demo+0x10"], [], 2 * 10**9 + 2000, 99 * MILLISECOND, 51)):
        profile.add_calls(stack, [*usual, length])
        profile.add_slow_call(stack, start, length, tid=tid)
    return profile
