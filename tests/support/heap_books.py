"""Runs `profkit heap`, and reads its profile and the books that its targets keep themselves."""
import json
import re
from collections import Counter, defaultdict, namedtuple

METRICS = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "peak_space"]
Sample = namedtuple("Sample", "stack labels values")


class Books:
    """A saved profile. A sample's stack is a list of function names, innermost first."""

    def __init__(self, kit, run=None):
        self.run = run
        self.text = (kit.dir / "report").read_text()
        self.json = json.loads(kit.run("report", "--format", "json", "saved").stdout)
        names = [metric["name"] for metric in self.json["metrics"]]
        self.samples = [Sample(self._stack(sample["stack"]), sample["labels"],
                               Counter(dict(zip(names, sample["values"]))))
                        for sample in self.json["samples"]]
        self.total = Counter()
        self.sites = defaultdict(Counter)
        for sample in self.samples:
            self.total.update(sample.values)
            self.sites[sample.stack[0]].update(sample.values)

    def _stack(self, index):
        names = []
        while index is not None:
            frame = self.json["stacks"][index]
            names.append(self.json["functions"][frame["function"]]["name"])
            index = frame.get("caller")
        return names

    def stacks_of(self, site):
        return [sample.stack for sample in self.samples if sample.stack[0] == site]


OUTPUTS = ("--out", "report", "--save", "saved")


def heap(kit, *arguments, **options):
    return Books(kit, kit.run("heap", *OUTPUTS, *arguments, **options))


def own_books(stdout):
    """What heap/own_books.h has printed, by function."""
    sites = {name: dict(zip(METRICS, map(int, values.split())))
             for name, values in re.findall(r"^site (\S+) (.*)$", stdout, re.M)}
    assert sites
    return sites
