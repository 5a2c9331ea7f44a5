"""Runs a command with some system calls taken away: `without.py seccomp|sockets COMMAND...`.

`seccomp` is a kernel that lacks that call. `sockets` is an agent's sandbox, which also allows no look into other
processes.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

COLUMN = ["x86_64", "aarch64"].index(platform.machine())
SECCOMP = [(317, 277)]
# connect, bind, listen, sendto, ptrace and process_vm_readv.
SOCKETS = [(42, 203), (49, 200), (50, 201), (44, 206), (101, 117), (310, 270)]
CALLS, ERROR = {"seccomp": (SECCOMP, errno.ENOSYS), "sockets": (SOCKETS, errno.EPERM)}[sys.argv[1]]
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x00050000 | ERROR, 0x7FFF0000
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

steps = [(LOAD_NUMBER, 0, 0, 0)]
for call in CALLS:
    steps += [(JUMP_IF_EQUAL, 0, 1, call[COLUMN]), (RETURN, 0, 0, FAIL)]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert libc.prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
