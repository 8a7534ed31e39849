"""old_launch.py RECORD: holds the locks and bears the mark that release 0.1 did for this record, and files it."""

import fcntl
import json
import os
import re
import resource
import signal
import struct
import sys
from pathlib import Path

RLIMIT_LOCKS = 10
source = Path(sys.argv[1])
content = source.read_text()
mark = int(source.stem.removeprefix("gpufence-"), 16)
names = [f"{source.suffix[1:]} {mark}"]
if source.suffix == ".lease":
    names += [f"gpu {address} " for address in json.loads(content.splitlines()[0])["gpus"]]
    resource.setrlimit(RLIMIT_LOCKS, (mark, mark))

locks = os.open("/dev/full", os.O_WRONLY)
for name in names:
    fnv = 0xCBF29CE484222325
    for byte in name.encode():
        fnv = (fnv ^ byte) * 0x100000001B3 % 2**64
    fcntl.fcntl(locks, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, fnv >> 2, 1, 0))
Path("/dev/shm", source.name).write_text(re.sub(r'"(pid|keeper)":\d+', rf'"\1":{os.getpid()}', content))
signal.pause()
