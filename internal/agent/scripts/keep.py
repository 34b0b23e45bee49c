"""Runs a command on a terminal of its own, which outlives the one that shows it.

A keeper holds that terminal, one for each working folder. A viewer connects,
gets the latest output again, and takes over from the viewer before it.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import select
import signal
import socket
import struct
import sys
import termios
import time
import tty

HISTORY = 1 << 20
# A viewer that is this far behind has lost its terminal.
BACKLOG = 8 * HISTORY
CHUNK = 16 << 10
# The first byte of a message.
DATA, SIZE, EXIT = b"d", b"s", b"x"
# Ctrl-\, also as the two extended keyboard protocols send it.
DETACH = re.compile(rb"\x1c|\x1b\[92;5(:1)?u|\x1b\[27;5;92~")
MODE = re.compile(rb"\x1b\[(\?[\d;]+)[hl]|\x1b\[(>[\d;]*|<\d*)u")
# Replayed, these would be answered as if typed, ring, or overwrite the clipboard.
ONCE = re.compile(
    rb"\x1b\[(?:[>=]?0?c|\??\d+n|\?u|>0?q|\??\d+\$p|1[4689]t)"
    rb"|\x1b\](?:(?:9|52|99|777);[^\a\x1b]*|[\d;]+\?)(?:\a|\x1b\\)|\x1b(?:P[+$]q|_G)[^\x1b]*\x1b\\"
)


class History:
    """The latest output, and the modes that what came before it left on."""

    def __init__(self) -> None:
        self.output = bytearray()
        self.modes: dict[bytes, bytes] = {}

    def add(self, data: bytes) -> None:
        self.output += data
        if len(self.output) > 2 * HISTORY:
            # Before an escape, so that no sequence is cut in two.
            cut = max(self.output.find(b"\x1b", HISTORY), HISTORY)
            for mode in MODE.finditer(bytes(self.output[:cut])):
                name = mode[1] or b"keyboard"
                self.modes.pop(name, None)
                self.modes[name] = mode[0]
            self.modes = dict(list(self.modes.items())[-64:])
            del self.output[:cut]

    def replay(self) -> bytes:
        return b"\x1b[H\x1b[2J" + b"".join(self.modes.values()) + ONCE.sub(b"", self.output)


class Keeper:
    def __init__(self, listener: socket.socket, viewer: socket.socket, command: list[str]) -> None:
        self.listener = listener
        self.viewer: socket.socket | None = viewer
        self.history = History()
        self.unsent, self.typed = bytearray(), bytearray()
        self.redraw = False
        size = viewer.recv(CHUNK)[1:]
        self.pid, self.terminal = os.forkpty()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, size)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            try:
                os.execvp(command[0], command)
            except OSError as error:
                os.write(2, f"boxbuild: {command[0]}: {error.strerror}\n".encode())
                os._exit(127)
        os.set_inheritable(self.terminal, False)
        os.set_blocking(self.terminal, False)

    def drop_viewer(self) -> None:
        if self.viewer:
            self.viewer.close()
        self.viewer, self.unsent = None, bytearray()

    def resize(self, size: bytes) -> None:
        if self.redraw:
            # Programs redraw for a change of size, and not for a signal alone.
            rows, columns, *pixels = struct.unpack("4H", size)
            fcntl.ioctl(
                self.terminal,
                termios.TIOCSWINSZ,
                struct.pack("4H", rows, abs(columns - 1), *pixels),
            )
            time.sleep(0.2)
            self.redraw = False
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, size)

    def read_output(self) -> bool:
        try:
            data = os.read(self.terminal, CHUNK)
        except OSError:
            return False
        self.history.add(data)
        if self.viewer:
            self.unsent += data
        if len(self.unsent) > BACKLOG:
            self.drop_viewer()
        return bool(data)

    def serve_viewer(self, viewer: socket.socket, readable: bool, writable: bool) -> None:
        try:
            if writable:
                viewer.send(DATA + self.unsent[:CHUNK], socket.MSG_DONTWAIT)
                del self.unsent[:CHUNK]
            if readable:
                message = viewer.recv(CHUNK + 1)
                if message.startswith(SIZE):
                    self.resize(message[1:])
                elif message:
                    self.typed += message[1:]
                else:
                    self.drop_viewer()
        except OSError:
            self.drop_viewer()

    def run(self) -> None:
        # The terminal's end says too little: what the command started may still hold it.
        while not (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            viewer = [self.viewer.fileno()] if self.viewer else []
            readable, writable, _ = select.select(
                [self.terminal, self.listener.fileno(), *viewer],
                (viewer if self.unsent else []) + ([self.terminal] if self.typed else []),
                [],
                1,
            )
            if self.terminal in readable and not self.read_output():
                ended = os.waitpid(self.pid, 0)
                break
            if self.terminal in writable:
                with contextlib.suppress(OSError):
                    del self.typed[: os.write(self.terminal, self.typed)]
            if self.viewer:
                self.serve_viewer(self.viewer, viewer[0] in readable, viewer[0] in writable)
            if self.listener.fileno() in readable:
                self.drop_viewer()
                self.viewer, _ = self.listener.accept()
                self.unsent, self.redraw = bytearray(self.history.replay()), True
        self.listener.close()
        for _ in range(HISTORY // CHUNK):
            self.read_output()
        code = os.waitstatus_to_exitcode(ended[1])
        if self.viewer:
            self.viewer.settimeout(10)
            for start in range(0, len(self.unsent), CHUNK):
                self.viewer.send(DATA + self.unsent[start : start + CHUNK])
            self.viewer.send(EXIT + bytes([code if code >= 0 else 128 - code]))
            # Closing with its keys unread would lose it the last messages.
            while self.viewer.recv(CHUNK + 1):
                pass


def start_keeper(address: str, command: list[str]) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(address)
    listener.bind(address)
    listener.listen()
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        try:
            ours.close()
            os.setsid()
            null = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(null, stream)
            Keeper(listener, theirs, command).run()
        finally:
            os._exit(0)
    listener.close()
    theirs.close()
    return ours


def connect(command: list[str]) -> socket.socket:
    address = "/tmp/.boxbuild-attach-" + hashlib.sha256(os.getcwdb()).hexdigest()[:16]
    with open(address + ".lock", "wb") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        keeper = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        if keeper.connect_ex(address) != 0:
            return start_keeper(address, command)
    if command[1:]:
        sys.exit(
            f"boxbuild: {command[0]} is running here already; to change its flags, quit it first"
        )
    return keeper


def view(keeper: socket.socket) -> int | None:
    """Returns the command's exit code, or None if it goes on."""

    def send_size(*_: object) -> None:
        with contextlib.suppress(OSError):
            keeper.send(SIZE + fcntl.ioctl(1, termios.TIOCGWINSZ, bytes(8)))

    send_size()
    signal.signal(signal.SIGWINCH, send_size)
    with contextlib.suppress(OSError):
        while True:
            readable, _, _ = select.select([0, keeper.fileno()], [], [])
            if keeper.fileno() in readable:
                message = keeper.recv(CHUNK + 1)
                if not message.startswith(DATA):
                    return message[1] if message else None
                sys.stdout.buffer.write(message[1:])
                sys.stdout.buffer.flush()
            if 0 in readable:
                keys = os.read(0, CHUNK)
                if not keys or DETACH.search(keys):
                    break
                keeper.send(DATA + keys)
    return None


def main(command: list[str]) -> int:
    keeper = connect(command)
    settings = tty.setraw(0, termios.TCSANOW)
    code = view(keeper)
    termios.tcsetattr(0, termios.TCSANOW, settings)
    if code is None:
        print(f"\nboxbuild: {command[0]} goes on in the sandbox; attach again to see it")
    return code or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
