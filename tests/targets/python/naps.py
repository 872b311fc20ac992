"""Sleeps in two functions by turns, and prints the seconds that each took.

One call of the evaluator runs both, so their waits have one address and one stack pointer.
The second's are so brief, and the stack is so deep, that most end while they are being read.
"""
import time


def once():
    time.sleep(0.01)


def briefly():
    until = time.monotonic() + 0.01
    while time.monotonic() < until:
        time.sleep(1e-4)


def dive(depth):
    if depth:
        return dive(depth - 1)
    for function in [once, briefly] * 40:
        started = time.monotonic()
        function()
        seconds[function] += time.monotonic() - started


# With slack, any timer on the same CPU ends a brief sleep, and profkit's own would.
with open("/proc/self/timerslack_ns", "w") as slack:
    slack.write("1")
seconds = {once: 0.0, briefly: 0.0}
dive(900)
for function in seconds:
    print(function.__name__, seconds[function])
