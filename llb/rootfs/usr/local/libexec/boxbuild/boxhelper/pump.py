"""Moves bytes between sockets and their peers, in one loop that never blocks on any.

A box's command waits for the relay to start, so this imports only what is built in.
The socket module alone would add a third to that time, and asyncio would triple it.
"""

import _socket as socket
import errno
import select

# The most that is read at once, and the most that a peer has yet to acknowledge.
MAX_READ = 64 << 10
WINDOW = 256 << 10


class Handler:
    """Something that the loop wakes."""

    def wake(self) -> None:
        raise NotImplementedError


class Peer:
    """The other end of a Connection. The methods are those of the gateway's frames."""

    def data(self, data: bytes | memoryview) -> None:
        raise NotImplementedError

    def credit(self, count: int) -> None:
        """Allows so many more bytes of data."""
        raise NotImplementedError

    def eof(self) -> None:
        """Says that no more data will come."""
        raise NotImplementedError

    def close(self) -> None:
        """Says that the sender has forgotten the connection."""
        raise NotImplementedError


class Loop:
    def __init__(self) -> None:
        self.poller = select.poll()
        self.watched: dict[int, tuple[int, Handler]] = {}
        self.listeners: list[Listener] = []
        self.accepting = False
        self.out_of_descriptors = False

    def watch(self, fd: int, events: int, handler: Handler) -> None:
        # A descriptor with no events must leave the poller, or a hang-up on it
        # would wake the loop again and again.
        if events and self.watched.get(fd) != (events, handler):
            self.poller.register(fd, events)
            self.watched[fd] = events, handler
        elif not events and fd in self.watched:
            del self.watched[fd]
            self.poller.unregister(fd)

    def step(self, *, accept: bool = True) -> None:
        """Waits once. Connections that are not accepted wait in the listeners' backlog."""
        accept = accept and not self.out_of_descriptors
        if accept != self.accepting:
            self.accepting = accept
            for listener in self.listeners:
                self.watch(listener.sock.fileno(), select.POLLIN if accept else 0, listener)
        for fd, _ in self.poller.poll():
            if fd in self.watched:
                self.watched[fd][1].wake()


class Listener(Handler):
    """A listening socket."""

    def __init__(self, loop: Loop, sock: socket.socket) -> None:
        self.loop = loop
        self.sock = sock
        sock.setblocking(False)
        loop.listeners.append(self)
        loop.watch(sock.fileno(), select.POLLIN if loop.accepting else 0, self)

    def stop(self) -> None:
        self.loop.listeners.remove(self)
        self.loop.watch(self.sock.fileno(), 0, self)
        self.sock.close()

    def accepted(self, sock: socket.socket) -> None:
        raise NotImplementedError

    def wake(self) -> None:
        try:
            fd, _ = self.sock._accept()  # type: ignore[attr-defined]
        except OSError as error:
            self.loop.out_of_descriptors = error.errno == errno.EMFILE
            return
        self.accepted(socket.socket(fileno=fd))


class Connection(Handler, Peer):
    """A socket, and the state of each of its directions. The caller sets its peer."""

    peer: Peer

    def __init__(self, loop: Loop, sock: socket.socket) -> None:
        self.loop = loop
        self.sock = sock
        self.allowed = WINDOW  # bytes that may still go to the peer
        self.reading = True  # until the program ends its side
        self.pending = bytearray()  # from the peer, not yet written
        self.owed = 0  # written, and not yet credited to the peer
        self.ending = False  # the peer will send no more
        self.ended = False  # and the program has been told
        self.closing = False  # the peer has forgotten the connection
        self.closed = False
        sock.setblocking(False)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.watch()

    def data(self, data: bytes | memoryview) -> None:
        self.pending += data
        self.advance()

    def credit(self, count: int) -> None:
        self.allowed += count
        self.watch()

    def eof(self) -> None:
        self.ending = True
        self.advance()

    def close(self) -> None:
        self.closing, self.reading = True, False
        self.advance()

    def wake(self) -> None:
        self.advance(readable=True)

    def advance(self, *, readable: bool = False) -> None:
        """Moves what can be moved now, and waits for the rest."""
        if self.closed:
            return
        try:
            if readable and self.reading and self.allowed:
                self.read()
            self.write()
        except OSError:
            self.drop()
        if not self.reading and not self.pending and (self.ended or self.closing):
            self.drop()
        self.watch()

    def watch(self) -> None:
        if not self.closed:
            reads = select.POLLIN if self.reading and self.allowed else 0
            writes = select.POLLOUT if self.pending else 0
            self.loop.watch(self.sock.fileno(), reads | writes, self)

    def read(self) -> None:
        try:
            data = self.sock.recv(min(self.allowed, MAX_READ))
        except BlockingIOError:
            return
        self.allowed -= len(data)
        if data:
            self.peer.data(data)
        else:
            self.reading = False
            self.peer.eof()

    def write(self) -> None:
        if self.pending:
            try:
                written = self.sock.send(self.pending)
            except BlockingIOError:
                return
            del self.pending[:written]
            self.owed += written
            if self.owed >= WINDOW // 4:
                self.peer.credit(self.owed)
                self.owed = 0
        if self.ending and not self.ended and not self.pending:
            self.ended = True
            self.sock.shutdown(socket.SHUT_WR)

    def drop(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.loop.watch(self.sock.fileno(), 0, self)
        self.sock.close()
        self.loop.out_of_descriptors = False
        self.peer.close()


def connect(hosts: tuple[str, ...], port: int) -> socket.socket | None:
    """Reaches a server in the box, at the first of its own addresses that has one."""
    for host in hosts:
        try:
            sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError:
            continue
        # This waits only if the server's backlog is full. Then the kernel keeps
        # trying, and the first write waits for it.
        sock.settimeout(0.01)
        # As bytes, an address skips the IDNA codec.
        if sock.connect_ex((host.encode(), port)) in (0, errno.EAGAIN):
            return sock
        sock.close()
    return None
