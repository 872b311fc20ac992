"""Reads the stacks of a saved profile with their files and lines, which no text format has."""
import gzip
from collections import namedtuple

from pyroscope import _by_id, _message, _repeated

Frame = namedtuple("Frame", "name file line image")
# `frames` run from the outermost.
Stack = namedtuple("Stack", "frames count labels")


def read_stacks(path):
    profile = _message(gzip.decompress(path.read_bytes()))
    strings = [text.decode(errors="surrogateescape") for text in profile[6]]
    mappings, functions = _by_id(profile[3]), _by_id(profile[5])

    def number(record, field):
        return record[field][0] if record[field] else 0

    def frames_of(location):
        image = strings[number(mappings[location[2][0]], 5)] if location[2] else ""
        lines = [(functions[line[1][0]], number(line, 2)) for line in map(_message, location[4])]
        return [Frame(strings[number(function, 2)], strings[number(function, 4)], line, image)
                for function, line in lines] or [Frame("", "", 0, image)]

    locations = {key: frames_of(location) for key, location in _by_id(profile[4]).items()}
    return [Stack([frame for key in _repeated(sample[1]) for frame in locations[key]][::-1],
                  _repeated(sample[2])[0],
                  {strings[label[1][0]]: strings[label[2][0]] if label[2] else number(label, 3)
                   for label in map(_message, sample[3])})
            for sample in map(_message, profile[2])]
