"""Two greenlets take turns, each resumed from a different depth of the native stack."""
import time

from greenlet import getcurrent, greenlet


def work():
    while True:
        sum(range(100_000))
        getcurrent().parent.switch()


def left():
    work()


def right():
    work()


def resume(depth, child):
    return list(map(resume, [depth - 1], [child])) if depth else child.switch()


children = [greenlet(left), greenlet(right)]
turn = 0
while time.thread_time() < 0.4:
    turn += 1
    resume(turn % 5, children[turn % 2])
