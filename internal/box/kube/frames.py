"""Runs a command in the folder argv[1], after emptying the folder argv[2].

A frame is a length of four bytes, and data. An empty frame ends a stream.
In: a frame with the command's words between NULs, and the stream of its input.
Out: the stream of its output, and a frame with its exit code, a line break and its stderr.
"""

import contextlib
import os
import subprocess
import sys
import threading


def receive() -> bytes:
    header = sys.stdin.buffer.read(4)
    size = int.from_bytes(header, "big")
    data = sys.stdin.buffer.read(size)
    if len(header) < 4 or len(data) < size:
        raise EOFError
    return data


def send(data: bytes) -> None:
    sys.stdout.buffer.write(len(data).to_bytes(4, "big") + data)
    sys.stdout.buffer.flush()


def kill() -> None:
    with contextlib.suppress(OSError):
        os.killpg(child.pid, 9)


def feed() -> None:
    with contextlib.suppress(EOFError):
        while data := receive():
            with contextlib.suppress(BrokenPipeError):
                while data:
                    data = data[os.write(to_child, data) :]
        # The command never sees the end of an input that was cut.
        os.close(to_child)
        # Exiting before the host has read everything could lose the end of the output.
        sys.stdin.buffer.read()
    kill()
    os._exit(1)


def copy_output() -> None:
    while data := os.read(from_child, 65536):
        send(data)


def keep_errors() -> None:
    while data := os.read(errors_of_child, 65536):
        errors.extend(data[: 2000 - len(errors)])


command = receive().split(b"\0")
subprocess.run(["/usr/bin/find", sys.argv[2], "-mindepth", "1", "-delete"], check=False)
(stdin, to_child), (from_child, stdout), (errors_of_child, stderr) = os.pipe(), os.pipe(), os.pipe()
child = subprocess.Popen(
    command,
    cwd=sys.argv[1],
    env=os.environ | {"PATH": "/usr/bin:/bin"},
    stdin=stdin,
    stdout=stdout,
    stderr=stderr,
    start_new_session=True,
)
for end in stdin, stdout, stderr:
    os.close(end)
errors = bytearray()
threads = [threading.Thread(target=job) for job in (feed, copy_output, keep_errors)]
for thread in threads:
    thread.start()
code = child.wait()
kill()
for thread in threads[1:]:
    thread.join()
send(b"")
send(b"%d\n%s" % (code, errors))
