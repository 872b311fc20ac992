"""Reads names and lines back from sample's report, and prepares binaries for those tests."""
import re
import shutil
from collections import Counter, namedtuple

from programs import TARGETS

Frame = namedtuple("Frame", "name image place")
NODE = re.compile(r"    ([ +!:|]*)(\d+) (.*)")
FRAME = re.compile(r"(.*?)(?:  \(in (.*)\))?(?:  load address \w+)?(?: \+ [\w,.]+)?"
                   r"(?:  \[0x[^]]*\](?:  (.*:\d+))?)?")


class Named:
    """A report's warnings, and its stacks from the outermost frame inwards."""

    def __init__(self, text):
        self.text = text
        self.warnings = re.findall(r"^Warning: +(.*)", text, re.M)
        self.stacks = Counter()
        self.threads = []
        path = []
        for line in text.split("Call graph:\n")[1].split("\n\n")[0].split("\n"):
            prefix, count, node = NODE.fullmatch(line).groups()
            del path[max(len(prefix) // 2 - 1, 0):]
            if not prefix:
                self.threads.append(node.partition(": ")[2])
                continue
            self.stacks[tuple(path)] -= int(count)
            path.append(Frame(*FRAME.fullmatch(node).groups()))
            self.stacks[tuple(path)] += int(count)
        self.stacks = +self.stacks

    def within(self, *images):
        """The complete stacks, with only their frames in these images, the heaviest first."""
        kept = Counter()
        for stack, count in self.stacks.items():
            frames = tuple(frame for frame in stack if frame.image in images)
            if frames and stack[0].name != "[truncated]":
                kept[frames] += count
        return [list(frames) for frames, _ in kept.most_common()]

    def names(self, *images):
        return [[frame.name for frame in stack] for stack in self.within(*images)]

    def places(self, *images):
        return [[(frame.name, frame.place) for frame in stack] for stack in self.within(*images)]


def sample(kit, *command, options=(), wrapper=(), **process):
    report = kit.dir / "report.txt"
    report.unlink(missing_ok=True)
    result = kit.execute(*wrapper, kit.profkit, "sample", "-file", report, *options, "--", *command,
                         **process)
    named = Named(report.read_text())
    named.stdout, named.stderr = result.stdout, result.stderr
    return named


def place(source, mark):
    """FILE:LINE of the line that is marked `@mark`."""
    lines = (TARGETS / "names" / source).read_text().splitlines()
    return next(f"{source}:{number}" for number, line in enumerate(lines, 1)
                if re.search(rf"@{mark}\b", line))


CHAIN_NAMES = ["_start", "main", "hidden"]
CHAIN = [("_start", None),
         *((name, place("chain.c", name)) for name in ("main", "hidden", "middle")),
         ("rest", place("rest.h", "rest"))]


def chain(kit, *flags, **options):
    """A copy of the chain program that the test may change."""
    shutil.copy(kit.build("names/chain.c", *flags, **options), kit.dir / "chain")
    return kit.dir / "chain"


def plugin(kit, name, *flags):
    return kit.build("names/plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags,
                     name=f"{name}.so")


def build_id(kit, program):
    return re.search(r"Build ID: (\w+)", kit.execute("readelf", "-n", program).stdout)[1]


def split_off_debug_file(kit, program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    kit.execute("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    kit.execute("strip", program)
    return debug_file


def by_build_id(kit, program, directory):
    """Where the debug file of `program` belongs under `directory`."""
    digits = build_id(kit, program)
    return directory / ".build-id" / digits[:2] / f"{digits[2:]}.debug"


def nameless(kit, unstripped, image, *functions):
    """What these functions are called once they are stripped."""
    lines = [line.split() for line in kit.execute("nm", unstripped).stdout.splitlines()]
    starts = {words[2]: int(words[0], 16) for words in lines if len(words) == 3}
    return [f"{image}+{starts[function]:#x}" for function in functions]


def nameless_chain(kit, *flags):
    return nameless(kit, kit.build("names/chain.c", *flags), "chain", *CHAIN_NAMES)


def warning_about(report, image):
    (warning,) = [text for text in report.warnings if text.startswith(f"No names in {image} ")]
    return warning
