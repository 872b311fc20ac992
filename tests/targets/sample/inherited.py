"""Usage: inherited.py KIND. Waits for descriptors that several processes have. All of them end."""
import fcntl
import os
import select
import socket
import sys
import time


def fork(work):
    pid = os.fork()
    if not pid:
        work()
        os._exit(0)
    return pid


def unread_results():
    """Each worker also has the parent's end of the other's socket."""
    pairs = [socket.socketpair() for _ in range(2)]
    for _, theirs in pairs:
        fork(lambda: theirs.sendall(bytes(4_000_000)))
    time.sleep(0.5)
    for ours, _ in pairs:
        ours.recv(4_000_000, socket.MSG_WAITALL)


def inherited_flock():
    with open("locked", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        fork(lambda: fcntl.flock(open("locked"), fcntl.LOCK_EX))
        time.sleep(0.5)
        fcntl.flock(file, fcntl.LOCK_UN)


def upgraded_lock():
    def upgrade():
        os.dup(file.fileno())
        fcntl.lockf(file, fcntl.LOCK_SH)
        fcntl.lockf(file, fcntl.LOCK_EX)

    with open("locked", "w+") as file:
        fcntl.lockf(file, fcntl.LOCK_SH)
        fork(upgrade)
        time.sleep(0.5)


def idle_helper():
    """The parent holds the lock, and waits for the one child that does not have it."""
    with open("locked", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        fork(lambda: time.sleep(0.6))
        fork(lambda: file.close() or fcntl.flock(open("locked"), fcntl.LOCK_EX))
        os.waitpid(fork(lambda: file.close() or time.sleep(0.5)), 0)
        fcntl.flock(file, fcntl.LOCK_UN)


def lock_in_turns():
    """Nobody begins to wait while the lock changes hands. Who has unlocked, selects."""
    def take_turn(seconds):
        with open("locked", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            time.sleep(seconds)
        select.select([], [], [], 0.3)

    for seconds in 1.5, 0.4, 0.4, 0.4:
        fork(lambda: take_turn(seconds))
        time.sleep(0.03)


print("parent", os.getpid(), flush=True)
globals()[sys.argv[1]]()
try:
    while True:
        os.wait()
except ChildProcessError:
    pass
