"""Usage: shop.py [stay | threads | reads]. Computes, reads two devices and sleeps.

With `stay` it then waits for its input to end. With `threads` it computes in many brief threads.
With `reads` it reads until profkit has given up displacing it, which long calls do not allow.
"""
import os
import sys
import threading
import time


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(5000))  # the hot line


def read_zeroes(fd):
    for _ in range(20):
        os.read(fd, 1 << 18)


def read_noise(fd):
    os.read(fd, 1 << 17)


def read_by_turns(seconds):
    zeroes, noise = os.open("/dev/zero", os.O_RDONLY), os.open("/dev/urandom", os.O_RDONLY)
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5):
            read_zeroes(zeroes)
            read_noise(noise)


def nap():
    time.sleep(0.1)


if "threads" in sys.argv:
    for _ in range(600):
        thread = threading.Thread(target=compute, args=[0.0015])
        thread.start()
        thread.join()
else:
    compute(0.15)
    read_by_turns(0.6 if "reads" in sys.argv else 0.15)
    nap()
print("done", flush=True)
if "stay" in sys.argv:
    sys.stdin.read()
