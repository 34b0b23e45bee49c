#!/usr/bin/python3 -IS
"""Runs a hook, and fails the git command if the hook missed a program.

Such a hook has not done its work, even where it goes on to exit with 0.
"""

import errno
import os
import select
import shutil
import signal
import subprocess
import sys
import termios
import tty

sys.path.insert(0, os.path.dirname(__file__))

from boxgit import programs
from boxgit.arguments import read_text

PRIVATE = "/var/tmp/.boxbuild-git"  # noqa: S108
# The shell's codes for a program that cannot be run, and for one that is not there.
CANNOT_RUN, NOT_FOUND = 126, 127
MAX_OUTPUT = 4 << 20


def start(command: list[str], output: int, misses: str) -> subprocess.Popen[bytes]:
    env = {**os.environ, "BOXBUILD_HOOK_MISSES": misses}
    env.setdefault("BOXBUILD_HOOK_BASH_ENV", env.get("BASH_ENV", ""))
    env["BASH_ENV"] = os.path.dirname(__file__) + "/missed.bash"
    stdout = output if os.path.sameopenfile(1, 2) else None
    try:
        return subprocess.Popen(command, stdout=stdout, stderr=output, env=env, close_fds=False)
    except OSError as error:
        # As git does for a script with no first line. The shell words the other errors.
        shell = ["/bin/sh"] if error.errno == errno.ENOEXEC else ["/bin/sh", "-c", '"$0" "$@"']
        return subprocess.Popen(shell + command, stdout=stdout, stderr=output, env=env)


def run(command: list[str], misses: str) -> tuple[int, str]:
    """Passes the hook's output on as it comes, and returns it with the exit code."""
    reader, writer = os.openpty() if os.isatty(2) else os.pipe()
    if os.isatty(writer):
        tty.setraw(writer)
        termios.tcsetwinsize(writer, termios.tcgetwinsize(2))
    hook = start(command, writer, misses)
    os.close(writer)
    # The terminal sends these to the hook too, which may have work to put back.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: hook.send_signal(number))

    output = bytearray()
    while True:
        ended = hook.poll() is not None
        if select.select([reader], [], [], 0 if ended else 0.1)[0]:
            try:
                chunk = os.read(reader, 1 << 16)
            except OSError:  # how a terminal ends
                break
            if not chunk:
                break
            sys.stderr.buffer.write(chunk)
            sys.stderr.flush()
            output += chunk
            del output[:-MAX_OUTPUT]
        elif ended:
            # What the hook has left running must not hold git up.
            subprocess.Popen(["/usr/bin/cat"], stdin=reader, stdout=2, stderr=subprocess.DEVNULL)
            break
    code = hook.wait()
    return code if code >= 0 else 128 - code, os.fsdecode(bytes(output))


def is_lfs_upkeep(hook: str) -> bool:
    """Git LFS's own post- hooks only set the modes of lockable files, and the box's
    filter stands in for the rest of it."""
    name = os.path.basename(hook)
    if not name.startswith("post-") or shutil.which("git-lfs"):
        return False
    lines = read_text(hook).strip().split("\n")
    return lines[2:] == [f'git lfs {name} "$@"'] and lines[1].startswith("command -v git-lfs ")


def main(command: list[str]) -> int:
    if is_lfs_upkeep(command[0]):
        return 0
    os.makedirs(PRIVATE, exist_ok=True)
    misses = f"{PRIVATE}/hook-misses-{os.getpid()}"
    with open(misses, "w+", errors="surrogateescape") as noted:
        code, output = run(command, misses)
        missing = programs.missed(output, noted.read().splitlines(), failed=code != 0)
    os.remove(misses)
    if not missing and code not in (CANNOT_RUN, NOT_FOUND):
        return code

    name = os.path.basename(command[0])
    for program in missing:
        shown = f"the {name} hook needs {program}, which the box lacks; {programs.remedy(program)}"
        print("boxbuild:", shown if shown.isprintable() else ascii(shown), file=sys.stderr)
    if not missing and code == NOT_FOUND:
        print(
            f"boxbuild: the {name} hook needs a program that the box lacks; "
            "'boxbuild add KIND:NAME' on the host brings one",
            file=sys.stderr,
        )
    if name.startswith("post-"):
        print(f"boxbuild: git has done its own work, and only {name} failed", file=sys.stderr)
        with open(f"{PRIVATE}/hook-failed-{os.getppid()}", "w"):
            pass
    return code or 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
