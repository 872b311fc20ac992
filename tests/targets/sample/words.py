"""Keeps the interpreter busy, on two threads, for the given number of seconds."""
import json
import re
import sys
import threading
import time


def churn(end):
    while time.monotonic() < end:
        text = json.dumps({f"key {i}": list(range(i % 50)) for i in range(2000)})
        sorted(re.findall(r"\w+", text), key=lambda word: (len(word), word))


deadline = time.monotonic() + float(sys.argv[1])
other = threading.Thread(target=churn, args=(deadline,))
other.start()
churn(deadline)
other.join()
