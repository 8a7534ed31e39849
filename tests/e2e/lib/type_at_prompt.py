"""type_at_prompt.py LINE COMMAND...: runs the command on a terminal, types the line at its prompt, and prints all."""

import contextlib
import os
import pty
import sys

pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[2], sys.argv[2:])
seen = b""
typed = False
with contextlib.suppress(OSError):
    while more := os.read(terminal, 4096):
        seen += more
        if not typed and seen.endswith(b"$ "):
            os.write(terminal, sys.argv[1].encode() + b"\n")
            typed = True
os.waitpid(pid, 0)
sys.stdout.buffer.write(seen)
