"""Puts threads to sleep in all kinds of frames, and says "ready".

At a line of input it writes faulthandler.txt, and prints each thread's frames as JSON.
"""
import asyncio
import ctypes
import faulthandler
import functools
import json
import os
import queue
import sys
import threading
import time

NEVER = 3600


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper


class Base:
    def inherited(self):
        return self.__private()

    def __private(self):
        return self.value

    @property
    def value(self):
        return Worker.static()


class Worker(Base):
    class Part:
        def __init__(self, is_asleep):
            if is_asleep:
                queue.Queue().get()

    @classmethod
    def start(cls):
        return cls().decorated()

    @logged
    def decorated(self):
        return self.inherited()

    @staticmethod
    def static():
        for number in range(200):  # until the call has been specialised
            Worker.Part(number == 199)


def recurse(depth):
    return recurse(depth - 1) if depth else time.sleep(NEVER)


def recurse_through_c(depth):
    return max([depth - 1], key=recurse_through_c) if depth else time.sleep(NEVER)


def generate():
    def inner():
        yield os.read(os.pipe()[0], 1)

    yield from inner()


def iterate():
    return [item for item in (
        value for value in generate()
    )]


def throw():
    def inner():
        try:
            yield
        finally:
            time.sleep(NEVER)

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.throw(ValueError())


async def fetch():
    await asyncio.sleep(0)
    threading.Event().wait()


async def serve():
    await fetch()


def compare(a, b):
    return time.sleep(NEVER)


def sort_in_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), callback)


def generated(name, file, body="pass"):
    space = {"time": time}
    exec(compile(f"def {name}():\n {body}\n time.sleep({NEVER})", file, "exec"), space)
    return space[name]


class Path(str):
    pass


JOBS = {
    "methods": Worker.start,
    "recursion": lambda: recurse(900),
    "recursion through C": lambda: recurse_through_c(150),
    "generators": iterate,
    "throw": throw,
    "coroutines": lambda: asyncio.run(serve()),
    "callback": sort_in_c,
    "a name that is far longer than the kernel keeps": generated("größe", "é;\n\udcff.py"),
    "名前": generated("関数", "\U0001f40d</script>.py"),
    "subclass": generated("in_subclass", Path("path.py")),
    "wide subclass": generated("in_subclass", Path("päth.py")),
    "long": generated("long", "long.py", "\n" * 700 + "\n x = [0] * 2" * 2000),
}


def frames_of(frame):
    while frame:
        code = frame.f_code
        yield getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno
        frame = frame.f_back


def main():
    threads = [threading.Thread(target=job, name=name, daemon=True) for name, job in JOBS.items()]
    for thread in threads:
        thread.start()
    print("ready", flush=True)
    sys.stdin.readline()
    with open("faulthandler.txt", "w") as file:
        faulthandler.dump_traceback(file)
    frames = sys._current_frames()
    print(json.dumps([{"name": thread.name, "tid": thread.native_id, "ident": thread.ident,
                       "frames": list(frames_of(frames[thread.ident]))[::-1]}
                      for thread in threads]), flush=True)
    os._exit(0)


main()
