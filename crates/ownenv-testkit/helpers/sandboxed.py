"""Runs a command without sockets and without a look into other processes, as an agent's sandbox does."""

import ctypes
import errno
import os
import platform
import struct
import sys

# connect, bind, listen, sendto, ptrace and process_vm_readv.
DENIED = {"x86_64": [42, 49, 50, 44, 101, 310], "aarch64": [203, 200, 201, 206, 117, 270]}[platform.machine()]

rules = [(0x20, 0, 0, 0)]
for call in DENIED:
    rules += [(0x15, 0, 1, call), (0x06, 0, 0, 0x50000 | errno.EPERM)]
rules.append((0x06, 0, 0, 0x7FFF0000))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
program = struct.pack("HP", len(rules), ctypes.addressof(code))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, program, 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
