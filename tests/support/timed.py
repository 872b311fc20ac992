"""Reads what a saved profile says of time, waits and processes."""
import json
import re


def as_json(kit, saved, *options):
    return json.loads(kit.run("report", saved, "--format", "json", *options).stdout)


def folded(kit, saved, *options):
    """Each stack as (thread, frames, count)."""
    lines = kit.run("report", saved, "--format", "folded", *options).stdout.splitlines()
    paths = (line.rsplit(" ", 1) for line in lines)
    return [(path.split(";")[0], path.split(";")[1:], int(count)) for path, count in paths]


def share_under(stacks, function):
    """In percent."""
    under = sum(count for _, frames, count in stacks if function in frames)
    return 100 * under / sum(count for _, _, count in stacks)


def wait_named(report, title):
    """The entry of a JSON report's waits whose kind and name match the pattern."""
    titles = [f"{wait['kind']} {wait['name']}" for wait in report["waits"]]
    found = [wait for wait, its in zip(report["waits"], titles) if re.fullmatch(title, its)]
    assert found, f"no {title} among {titles}"
    return found[0]


def blamed(wait, function):
    """The percentage of a wait whose holder was under that function."""
    under = sum(holder["time_ns"] for holder in wait["holders"] if function in holder["stack"])
    return 100 * under / wait["time_ns"]
