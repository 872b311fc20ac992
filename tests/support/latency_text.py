"""Reads the parts of dappprof's and perfcnt's reports that have units."""
import contextlib
import os
import pty
import re
import tty

UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
CELL = r" +(~?[\d.]+ [num]?s|-|untimed)"


def in_ns(text):
    number, unit = text.lstrip("~ ").split()[:2]
    return round(float(number) * UNITS[unit])


def parse_latency(text):
    """The table of latency, or the summary: {name: {heading: count or ns}}, without blank cells."""
    table = re.search(r"^CALL +COUNT +(TOTAL +MEAN.*)\n((?:.+\n)*)", text, re.M)
    headings, rows = table[1].split(), {}
    row = re.compile(r"(.+?) +(\d+)" + CELL * len(headings))
    for line in table[2].splitlines():
        if not line.startswith("TOTAL:"):
            name, count, *cells = row.fullmatch(line).groups()
            rows[name] = {"COUNT": int(count), **{heading: in_ns(cell) for heading, cell
                                                  in zip(headings, cells) if " " in cell}}
    return rows


def _section(text, title):
    body = re.search(rf"^{title}\n((?:  .+\n)+)", text, re.M)[1]
    return {name: [line[4:] for line in lines.splitlines()] for name, lines in
            re.findall(r"^  (\S.*): \d+ calls?.*\n((?:    .+\n)+)", body, re.M)}


def slowest(text):
    """{name: the lines of its calls}"""
    return _section(text, "Slowest calls")


def outliers(text):
    return _section(text, "Outliers")


def run_on_terminal(kit, *arguments):
    """All that `profkit ARGUMENTS` writes to the terminal that has both of its outputs."""
    master, terminal = pty.openpty()
    tty.setraw(terminal)
    process = kit.start(*arguments, stdout=terminal, stderr=terminal)
    os.close(terminal)
    seen = b""
    with contextlib.suppress(OSError):  # how a terminal says that all have closed it
        while more := os.read(master, 1 << 16):
            seen += more
    os.close(master)
    assert process.wait() == 0, seen
    return seen.decode()
