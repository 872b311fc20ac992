"""Usage: reuse.py SECONDS

Compiles, runs and frees one function after another, so that each takes the addresses of the last.
`job_N` is in the file `<job_N>`, and calls `spin_K` from line 2 + K, where K is N % 3.
"""
import gc
import sys
import time


def spin_0():
    sum(range(30_000))


def spin_1():
    sum(range(30_000))


def spin_2():
    sum(range(30_000))


def run_job(number):
    kind = number % 3
    source = f"def job_{number}():" + "\n" * (1 + kind) + f" spin_{kind}()"
    exec(compile(source, f"<job_{number}>", "exec"), globals())
    job = globals().pop(f"job_{number}")
    job()
    return id(job.__code__)


gc.freeze()
addresses = []
while time.thread_time() < float(sys.argv[1]):
    addresses.append(run_job(10_000 + len(addresses)))
    gc.collect()  # only this frees code in a free-threaded build
print("jobs", len(addresses))
print("addresses", len(set(addresses)))
