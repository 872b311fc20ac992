"""What JavaScript's frames cost Node.js, and how many of them are named."""
import json
from pathlib import Path
from typing import Iterator

from measure import Row, run
from programs import PROFKIT, TARGETS
from sample_bench import whole_share
from slowdown import percent_slower

SAMPLE: list[object] = [PROFKIT, "sample", "-file", "/dev/null"]


def bench_slowdown(directory: Path) -> Iterator[Row]:
    node: list[object] = ["node", TARGETS / "node/answers.js"]
    named, native = (
        percent_slower(directory, tool, node, "40", launches=5, turns=60)
        for tool in (SAMPLE + ["--"], SAMPLE + ["--native", "--"])
    )
    yield Row("Node.js slowed", named, "%", "--native", native, at_most=3)


def is_script(file: str) -> bool:
    return file.endswith(".js") or file.startswith("node:")


def bench_typescript(directory: Path) -> Iterator[Row]:
    (directory / "page.ts").write_text("export const title: string = document.title;\n")
    run(directory, *SAMPLE, "--cpu", "--save", "tsc.pb.gz", "--", "tsc", "--noEmit",
        "--typeRoots", ".", "page.ts")
    report = json.loads(run(directory, PROFKIT, "report", "tsc.pb.gz", "--format", "json").stdout)
    named = others = 0
    for sample in report["samples"]:
        stack = sample["stack"]
        while stack is not None:
            function = report["functions"][report["stacks"][stack]["function"]]
            named += sample["values"][0] * is_script(function["file"])
            others += sample["values"][0] * (function["name"] == "[unnamed]"
                                             or "jit" in function["image"])
            stack = report["stacks"][stack].get("caller")
    yield Row("tsc: whole stacks", whole_share(directory, "tsc.pb.gz"), "%", at_least=99)
    yield Row("tsc: JavaScript frames named", 100 * named / (named + others), "%", at_least=98)
