"""Runs the command in argv, which can then open no socket, and neither can its children.

What a box has left in its clone can make git run anything. The Pod has a policy that admits
nothing, but some network plugins enforce that only some time after the Pod has started.
"""

import ctypes
import errno
import os
import struct
import sys

# For each machine its AUDIT_ARCH, and the numbers of socket, ptrace, process_vm_writev and
# io_uring_setup. The last three could get a socket opened in another way.
ARCH, CALLS = {
    "x86_64": (0xC000003E, (41, 101, 311, 425)),
    "aarch64": (0xC00000B7, (198, 117, 271, 425)),
}[os.uname().machine]
LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
FIRST_X32_CALL = 0x40000000
SET_NO_NEW_PRIVS, SET_SECCOMP, MODE_FILTER = 38, 22, 2

# A step is a code, how many steps to skip if true and if false, and an operand.
refuse = (RETURN, 0, 0, REFUSE)
steps = [(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, ARCH), refuse]
steps += [(LOAD, 0, 0, 0), (IF_AT_LEAST, 0, 1, FIRST_X32_CALL), refuse]
for call in CALLS:
    steps += [(IF_EQUAL, 0, 1, call), refuse]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))

prctl = ctypes.CDLL(None, use_errno=True).prctl
prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
address = ctypes.addressof(program)
if prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(SET_SECCOMP, MODE_FILTER, address, 0, 0):
    sys.exit("the node cannot close the task's network: " + os.strerror(ctypes.get_errno()))
os.execvp(sys.argv[1], sys.argv[1:])
