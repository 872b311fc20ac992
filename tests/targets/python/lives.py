"""Works in a parent, a forked child, a thread's child, a subinterpreter, after an exec and at exit.

Each prints its name and its process.
"""
import atexit
import os
import sys
import threading
import time

SPIN = """
import time
def spin():
    end = time.thread_time() + 0.06
    while time.thread_time() < end:
        sum(range(5000))
"""
exec(SPIN, space := {})


def work(name):
    print(name, os.getpid(), flush=True)
    space["spin"]()


def in_child():
    work("in_child")


def in_threads_child():
    work("in_threads_child")


def after_exec():
    work("after_exec")


def at_exit():
    work("at_exit")


def in_short_thread():
    sum(range(100_000))


def fork(job):
    if not os.fork():
        job()
        os._exit(0)
    os.wait()


def in_subinterpreter():
    print("in_subinterpreter", os.getpid(), flush=True)
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    interpreter = module.create()
    module.run_string(interpreter, SPIN + "def inside():\n spin()\ninside()")
    module.destroy(interpreter)


def run_thread(job, *arguments):
    thread = threading.Thread(target=job, args=arguments)
    thread.start()
    thread.join()


if sys.argv[1:]:
    atexit.register(at_exit)
    after_exec()
    end = time.process_time() + 0.1
    while time.process_time() < end:
        run_thread(in_short_thread)
else:
    fork(in_child)
    run_thread(fork, in_threads_child)
    in_subinterpreter()
    os.execv(sys.executable, [sys.executable, "-S", __file__, "again"])
