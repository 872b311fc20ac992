"""A stand-in for a Pyroscope server, on loopback, that enforces its default rules for a push.

Like the real one, it refuses some things and silently drops others: `by_function` and `stacks` hold
only what it would keep.
"""
import base64
import gzip
import json
import re
import ssl
import threading
import time
import uuid
from collections import Counter, defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Push = namedtuple("Push", "id labels headers types samples by_function stacks series cpu_ns")
CPU_VIEW = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
MOST_FRAMES = 1000
MOST_SERIES = 5000
HANG = "hang"
CLOSE = "close"


def _varints(data):
    number = shift = 0
    for at, byte in enumerate(data):
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield number, at + 1
            number = shift = 0


def _message(data):
    fields, at = defaultdict(list), 0
    while at < len(data):
        numbers = _varints(data[at:at + 20])
        (tag, _), (value, size) = next(numbers), next(numbers)
        at += size
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def _repeated(values):
    return [number for value in values
            for number, _ in (_varints(value) if isinstance(value, bytes) else [(value, 0)])]


def _by_id(records):
    table = {record[1][0]: record for record in map(_message, records)}
    assert sorted(table) == list(range(1, len(records) + 1)), "ids must start at 1"
    return table


def _check_labels(labels):
    assert len(labels) <= 30, "too many labels"
    for name, value in labels.items():
        assert re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name), "a bad label name"
        assert len(value.encode()) <= 2048, "a label's value is too long"


def _name_locations(profile, strings):
    """The real function of each location; None for one that is dropped."""
    mappings, functions = _by_id(profile[3]), _by_id(profile[5])
    names = {}
    for number, location in _by_id(profile[4]).items():
        if location[4]:
            names[number] = strings[functions[_message(location[4][-1])[1][0]][2][0]]
        else:
            claims_functions = not location[2] or mappings[location[2][0]][7]
            names[number] = None if claims_functions else ""
    return names


def _check_profile(raw, labels):
    data = gzip.decompress(raw)
    assert len(data) <= 4 << 20, "too large"
    assert len(data) <= 2_000_000, "over the rate limit's burst"
    profile = _message(data)
    strings = [text.decode() for text in profile[6]]
    assert len(profile[2]) <= 16000, "too many samples"
    assert -600 < time.time() - profile[9][0] / 1e9 < 3600, "too old or too new"
    types = [(strings[kind[1][0]], strings[kind[2][0]])
             for kind in map(_message, profile[1] + profile[11])]
    assert not any("-" in name for name, _ in types), "a sample type has a dash"
    views = [":".join((labels["__name__"], *kind, *types[-1])) for kind in types[:-1]]
    names = _name_locations(profile, strings)
    by_function, stacks, series, cpu_ns = Counter(), Counter(), Counter(), 0
    for sample in map(_message, profile[2]):
        own = {strings[label[1][0]]: strings[label[2][0]] for label in map(_message, sample[3])}
        _check_labels({**labels, **own})
        values = _repeated(sample[2])
        assert len(values) == len(profile[1]), "a value is missing"
        stack = tuple(names[number] for number in _repeated(sample[1])[-MOST_FRAMES:])
        if stack and None not in stack:
            by_function[stack[0]] += values[0]
            stacks[stack] += values[0]
            series[frozenset(own.items())] += values[0]
            cpu_ns += values[views.index(CPU_VIEW)] if CPU_VIEW in views else 0
    return types, len(profile[2]), by_function, stacks, series, cpu_ns


def _check_request(path, headers, body):
    assert path == "/push.v1.PusherService/Push", "no such path"
    assert headers["Content-Type"] == "application/json", "not JSON"
    [series] = json.loads(body)["series"]
    [sample] = series["samples"]
    labels = {label["name"]: label["value"] for label in series["labels"]}
    assert labels["__name__"] == "process_cpu" and labels["service_name"], "a label is missing"
    return Push(uuid.UUID(sample["ID"]), labels, headers,
                *_check_profile(base64.b64decode(sample["rawProfile"], validate=True), labels))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server.stand_in
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply, text = server.script.pop(0) if server.script else 200, "as scripted"
        try:
            push = _check_request(self.path, self.headers, body)
            server.attempts.append(push)
            reply = server.judge(push) or reply
            if len(server.series().keys() | push.series.keys()) > MOST_SERIES:
                reply, text = 429, "too many series"
            if reply == 200:
                server.accepted.append(push)
        except Exception as error:
            server.violations.append(repr(error))
            reply, text = 400, repr(error)
        if reply == HANG:
            server.closing.wait()
        if reply not in (HANG, CLOSE):
            self.send_response(reply)
            self.send_header("Location", "/elsewhere")
            if server.retry_after and reply != 200:
                self.send_header("Retry-After", str(server.retry_after))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class Pyroscope:
    """Holds its port from the start, but refuses connections until `start`.

    `script` holds the next replies: a status, HANG or CLOSE. After those, it accepts.
    `judge` may give another reply for a push.
    """

    def __init__(self):
        self.script, self.attempts, self.accepted, self.violations = [], [], [], []
        self.judge, self.retry_after = lambda push: None, 0
        self.closing = threading.Event()
        self._thread = None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.stand_in = self
        self._server.server_bind()
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def start(self, certificate=None):
        self._server.server_activate()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
            self.url = self.url.replace("http:", "https:")
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))
        self._thread.start()

    def total(self, function):
        return sum(push.by_function[function] for push in self.accepted)

    def series(self):
        """The samples under each set of sample labels."""
        return sum((push.series for push in self.accepted), Counter())

    def close(self):
        self.closing.set()
        if self._thread:
            self._server.shutdown()
        self._server.server_close()
