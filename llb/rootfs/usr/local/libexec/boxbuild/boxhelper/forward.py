"""Lets published ports reach servers that listen on the box's loopback.

The engine delivers a published port to the box's network address, where such a
server does not listen. So it is told to deliver to an entry port, and the forwarder
passes each connection on.
"""

import _socket as socket
import os
import sys

from .pump import Connection, Listener, Loop, connect

HELPER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "helper")


class Entry(Listener):
    def __init__(self, loop: Loop, sock: socket.socket, port: int) -> None:
        super().__init__(loop, sock)
        self.port = port

    def accepted(self, sock: socket.socket) -> None:
        # Loopback comes last, so that a server on 0.0.0.0 does not take a visitor
        # for a local program.
        own_address = sock.getsockname()[0]
        reached = connect((own_address, "127.0.0.1", "::1"), self.port)
        if reached is None:
            sock.close()
            return
        visitor, server = Connection(self.loop, sock), Connection(self.loop, reached)
        visitor.peer, server.peer = server, visitor


def listen(entry: int) -> int:
    """Returns a descriptor that survives an exec."""
    try:
        sock = socket.socket(socket.AF_INET6)
        sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    except OSError:
        sock = socket.socket(socket.AF_INET)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(("", entry))
    sock.listen(socket.SOMAXCONN)
    os.set_inheritable(sock.fileno(), True)
    return sock.detach()


def pairs(words: tuple[str, ...]) -> list[tuple[int, int]]:
    return [(int(a), int(b)) for a, b in (word.split("=") for word in words)]


def forward(*routes: str) -> None:
    """Returns once it listens, and goes on in the background. Each route is ENTRY=PORT."""
    try:
        listening = [f"{listen(entry)}={port}" for entry, port in pairs(routes)]
        if os.fork():
            return
    except OSError as error:
        sys.exit(f"boxbuild: cannot forward the published ports: {error}")
    # Out of reach of the command's signals, and holding none of its streams.
    os.setsid()
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)
    # A shell holds the sockets, so an agent's 'pkill python' only delays new connections.
    os.execv(HELPER, [HELPER, "restart", "serve-forwards", *listening])


def serve_forwards(*routes: str) -> None:
    """Serves sockets that listen already. Each route is DESCRIPTOR=PORT."""
    loop = Loop()
    for fd, port in pairs(routes):
        Entry(loop, socket.socket(fileno=fd), port)
    while True:
        loop.step()
