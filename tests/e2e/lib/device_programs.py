"""device_programs.py [CGROUP]: prints the names of the device programs attached to that v2 cgroup, or to the top.

It shares no code with gpufence, so that it can judge it. It mounts cgroup v2 in a mount namespace of its own."""

import ctypes
import os
import platform
import struct
import sys
import tempfile

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
GET_FD_BY_ID, GET_INFO, QUERY, DEVICE = 13, 15, 16, 6
CLONE_NEWNS, PRIVATE_TREE, DETACH = 0x20000, 0x44000, 2
libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result < 0:
        sys.exit(f"device_programs: {os.strerror(ctypes.get_errno())}")
    return result


def bpf(command, request):
    return checked(libc.syscall(SYS_BPF, command, ctypes.create_string_buffer(request, 64), 64))


checked(libc.unshare(CLONE_NEWNS))
checked(libc.mount(None, b"/", None, PRIVATE_TREE, None))
with tempfile.TemporaryDirectory() as folder:
    checked(libc.mount(b"none", folder.encode(), b"cgroup2", 0, None))
    try:
        cgroup = os.open(folder + "".join(sys.argv[1:]), os.O_RDONLY)
    finally:
        libc.umount2(folder.encode(), DETACH)

ids = (ctypes.c_uint32 * 64)()
bpf(QUERY, struct.pack("IIIIQI", cgroup, DEVICE, 0, 0, ctypes.addressof(ids), len(ids)))
for number in filter(None, ids):
    info = ctypes.create_string_buffer(80)
    bpf(
        GET_INFO,
        struct.pack("IIQ", bpf(GET_FD_BY_ID, struct.pack("I", number)), len(info), ctypes.addressof(info)),
    )
    print(info.raw[64:].rstrip(b"\0").decode())
