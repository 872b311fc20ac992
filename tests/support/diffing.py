"""Runs `profkit diff` on hand-built profiles."""
import re


def diff(kit, old, new, *options, status=0):
    """Each side is a profile or a list of them."""
    sides = [[profile.save(kit.dir / f"{name}{i}").name
              for i, profile in enumerate(side if isinstance(side, list) else [side])]
             for name, side in (("old", old), ("new", new))]
    return kit.run("diff", *sides[0], "--vs", *sides[1], *options, status=status)


def row(result, name):
    [line] = re.findall(rf"^(.*)  {re.escape(name)}(?:  \(in .*)?$", result.stdout, re.M)
    return " ".join(line.split())
