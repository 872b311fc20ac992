"""Answers each line after some 20 ms of work, in stacks that are about 20 frames deep."""
import ast
import inspect
import sys
import textwrap

SOURCE = inspect.getsource(textwrap)

for _ in sys.stdin:
    print(sum(len(ast.unparse(ast.parse(SOURCE))) for _ in range(4)), flush=True)
