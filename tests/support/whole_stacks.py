"""What makes a stack whole, for tests and benchmarks, and for profkit and perf alike."""
from typing import Iterable, Sequence

# The outer frames of a thread, outermost first. None is any one frame: a stripped program's entry
# has no name, and neither have the inner functions of a C library without its debug file.
Start = Sequence[str | None]
STARTS: list[Start] = [
    ["_start"],
    [None, "__libc_start_main"],
    [None, "__libc_start_main_impl"],
    ["_dl_start_user"],
    ["clone"],
    ["__clone"],
    ["clone3"],
    ["__clone3"],
    ["thread_start"],  # the child's side of clone on aarch64
    ["libc_start_main_stage2"],  # musl on aarch64 jumps to it, and clears the return address
    ["[exit]"],  # the thread has no stack any more
    ["__start_context"],
    ["__startcontext"],
    # Go: a goroutine, a thread, and the scheduler, which runs on a stack of its own.
    ["runtime.goexit"],
    ["_rt0_amd64_linux"],
    ["_rt0_amd64"],
    ["_rt0_arm64_linux"],
    ["runtime.rt0_go"],
    ["runtime.mstart"],
    ["runtime.clone"],
    ["runtime.mcall"],
    ["runtime.morestack"],
]


def is_whole(frames: Sequence[str], other_starts: Iterable[Start] = ()) -> bool:
    """Whether these function names, outermost first, begin where a thread does."""
    names = [frame.split("@")[0] for frame in frames[:4]]
    return "[truncated]" not in names and any(
        len(start) <= len(names) and all(want in (None, got) for want, got in zip(start, names))
        for start in (*STARTS, *other_starts)
    )
