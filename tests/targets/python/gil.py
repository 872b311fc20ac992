"""Usage: gil.py SECONDS [fork]

One thread keeps the GIL, one needs it often, one computes without it, and one waits for a lock.
"""
import os
import sys
import threading
import time
import zlib

is_over = False


def hog(seconds):
    while time.thread_time() < seconds:
        sum(number * number for number in range(20_000))


def answer():
    while not is_over:
        time.sleep(0.0005)


def squeeze(data=os.urandom(400_000)):
    while not is_over:
        zlib.compress(data)
        time.sleep(0.05)


def wait_for_lock(lock):
    lock.acquire()


def main(seconds):
    global is_over
    lock = threading.Lock()
    lock.acquire()
    threads = [threading.Thread(target=answer, name="answerer"),
               threading.Thread(target=squeeze, name="squeezer"),
               threading.Thread(target=wait_for_lock, args=[lock], name="locked out")]
    for thread in threads:
        thread.start()
    hog(time.thread_time() + seconds)
    is_over = True
    lock.release()


if sys.argv[2:] and os.fork():
    os.wait()
else:
    main(float(sys.argv[1]))
