"""Usage: churn.py SECONDS [ROUNDS]

Its stack changes every microsecond, by every kind of call. A comment at the end of a line names
all that the line can call, so that a test can tell an impossible stack.
After ROUNDS it stops itself.
"""
import os
import signal
import sys
import time


def leaf_a():
    return 1


def leaf_b(value=0):
    return value


def leaf_c(value):
    return -value


def plain():
    leaf_a()  # calls leaf_a
    leaf_b()  # calls leaf_b


def through_c():
    sorted((1, 2), key=leaf_c)  # calls leaf_c
    list(map(nested, (1,)))  # calls nested
    max((1, 2), key=leaf_b)  # calls leaf_b


def nested(value):
    return min((value,), key=leaf_c)  # calls leaf_c


def inner_numbers():
    yield leaf_a()  # calls leaf_a


def numbers():
    yield leaf_b()  # calls leaf_b
    yield from inner_numbers()  # calls inner_numbers


def generating():
    for _ in numbers():  # calls numbers
        pass
    sum(inner_numbers())  # calls inner_numbers


class Pause:
    def __init__(self):
        leaf_b()  # calls leaf_b

    def __await__(self):
        yield leaf_c(1)  # calls leaf_c


async def inner_task():
    await Pause()  # calls __init__ __await__


async def task():
    await inner_task()  # calls inner_task


def awaiting():
    coroutine = task()  # calls task
    coroutine.send(None)  # calls task
    try:
        coroutine.send(None)  # calls task
    except StopIteration:
        pass


def fail():
    raise ValueError


def raising():
    try:
        fail()  # calls fail
    except ValueError:
        leaf_a()  # calls leaf_a


def main(seconds, rounds=-1):
    while time.thread_time() < seconds:
        for number in range(500):
            if number == rounds:
                os.kill(os.getpid(), signal.SIGSTOP)
            plain()  # calls plain
            through_c()  # calls through_c
            generating()  # calls generating
            awaiting()  # calls awaiting
            raising()  # calls raising


main(*map(float, sys.argv[1:]))  # calls main
