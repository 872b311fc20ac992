"""Reads dprof's report."""
import re
from collections import Counter, namedtuple

Row = namedtuple("Row", "address thread reads writes object")


class Histogram:
    """Checks the layout as it reads: a header, rising rows, and remarks after '#'."""

    def __init__(self, text):
        self.text = text
        self.remarks = [line for line in text.splitlines() if line.startswith("#")]
        header, *lines = [line for line in text.splitlines() if not line.startswith("#")]
        assert header.split() == list(Row._fields)
        self.rows = [Row(int(address, 16), int(thread), int(reads), int(writes), name)
                     for address, thread, reads, writes, name in (x.split(None, 4) for x in lines)]
        keys = [row[:2] for row in self.rows]
        assert keys == sorted(set(keys))
        total = re.search(r"# total: (\d+) samples, (\d+) with an address \S+ (\d+) lost", text)
        self.samples, self.addressed, self.lost = map(int, total.groups())
        found = text.partition("were found:\n")[2].partition("#\n")[0]
        self.outcomes = Counter({name: int(count) for count, name
                                 in re.findall(r"^# +(\d+) +\S+%  (.*)", found, re.M)})
        assert sum(self.outcomes.values()) == self.samples
        self.in_user_code = self.samples - self.outcomes["in the kernel"]
        self.false_sharing = [x for x in self.remarks if x.startswith("# false sharing: ")]

    def objects(self, thread=None):
        """Accesses by object, without offsets."""
        result = Counter()
        for row in self.rows:
            if thread in (None, row.thread):
                result[row.object.partition("+0x")[0]] += max(row.reads, row.writes)
        return result


def profile(kit, *arguments, **options):
    """Runs dprof and returns its Histogram, with the finished process in `run`."""
    run = kit.run("dprof", "-out", "histogram", *arguments, **options)
    result = Histogram((kit.dir / "histogram").read_text())
    result.run = run
    return result
