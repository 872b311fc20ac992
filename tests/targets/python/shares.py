"""Usage: shares.py SECONDS

Runs three functions in a row, and prints the CPU seconds that each took. One is all in zlib.
"""
import random
import sys
import time
import zlib

DATA = random.Random(1).randbytes(20_000) * 150


class Ledger:
    def add_up(self, count):
        total = 0
        for number in range(count):
            total += (number * number + 3) % 7 * (number // 3) % 11 - (number >> 2) % 5  # hottest
        return total


def make_sorter():
    def shuffle_and_sort(count):
        numbers = list(range(count))
        numbers.sort(key=str)  # hottest
        numbers.clear()  # or that time would be the caller's, whose frame is current by then
    return shuffle_and_sort


def squeeze(level):
    return zlib.compress(DATA, level)  # hottest


def main(seconds):
    for function, argument, part in [(Ledger().add_up, 250_000, 0.5), (make_sorter(), 100_000, 0.3),
                                     (squeeze, 6, 0.2)]:
        started = time.thread_time()
        while (spent := time.thread_time() - started) < part * seconds:
            function(argument)
        print(function.__name__, spent)


if __name__ == "__main__":
    main(float(sys.argv[1]))
