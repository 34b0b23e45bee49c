"""Carries the box's connections to the gateway, over stdin and stdout, or a socket.

The relay decides nothing: it only moves bytes, in the frames that
internal/box/gateway/mux describes. It imports little, for the reason in pump.py.
"""

import _socket as socket
import errno
import fcntl
import os
import select
import struct
import sys

from .gate import close_gate, open_gate
from .pump import WINDOW, Connection, Handler, Listener, Loop, Peer, connect

GREETING = b"boxbuild relay 1\n"
HEADER = struct.Struct(">BII")
OPEN, DATA, CREDIT, EOF, CLOSE, LISTEN, UNLISTEN, BUSY = range(1, 9)
INPUT_SIZE = 1 << 20  # more than the largest frame from the gateway
# This is below the gateway's limit, which also counts streams that are still closing.
MAX_STREAMS = 448
STDIN, STDOUT = 0, 1
# Services from this one up are for names. A server in the box may have taken
# such a port, which must not cost the box the rest of its network.
FIRST_OPTIONAL = 256
MAX_QUERY = 4096


class Output(Handler):
    """The frames that wait to go to the gateway."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.pending = bytearray(GREETING)
        os.set_blocking(STDOUT, False)

    def send(self, kind: int, number: int, value: int = 0) -> None:
        self.pending += HEADER.pack(kind, number, value)

    def wake(self) -> None:
        try:
            if self.pending:
                del self.pending[: os.write(STDOUT, self.pending)]
        except BlockingIOError:
            pass
        self.loop.watch(STDOUT, select.POLLOUT if self.pending else 0, self)


class Relay(Handler):
    """Reads the gateway's frames, and knows the connection of each stream."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.output = Output(loop)
        self.connections: dict[int, Connection] = {}
        self.accepted = 0  # of those, how many the box has opened; their numbers are odd
        self.next_number = 1
        self.services: dict[int, Listener] = {}
        # Who has sent each DNS query that awaits its answer, and to which socket.
        self.queries: dict[int, tuple[socket.socket, tuple[str, int]]] = {}
        # One buffer for good: fresh memory for each read costs more than the read.
        self.input = memoryview(bytearray(INPUT_SIZE))
        self.filled = 0
        self.hung_up = False

    def run(self) -> None:
        try:  # noqa: SIM105 (contextlib is slow to import)
            fcntl.fcntl(STDIN, fcntl.F_SETPIPE_SZ, WINDOW)
        except OSError:
            pass  # It only saves the engine some waits.
        self.loop.watch(STDIN, select.POLLIN, self)
        while not self.hung_up:
            self.output.wake()
            self.loop.step(accept=self.accepted + len(self.queries) < MAX_STREAMS)

    def wake(self) -> None:
        count = os.readv(STDIN, [self.input[self.filled :]])
        frames = self.input[: self.filled + count]
        while len(frames) >= HEADER.size:
            kind, number, value = HEADER.unpack_from(frames)
            end = HEADER.size + (value if kind == DATA else 0)
            if len(frames) < end:
                break
            self.receive(kind, number, value, frames[HEADER.size : end])
            frames = frames[end:]
        self.filled = len(frames)
        self.input[: self.filled] = frames
        self.hung_up = count == 0

    def receive(self, kind: int, number: int, value: int, data: memoryview) -> None:
        if kind == OPEN:
            # A published port, on whichever loopback its server chose.
            if sock := connect(("127.0.0.1", "::1"), value):
                self.add(number, sock)
            else:
                self.output.send(CLOSE, number)
        elif kind == LISTEN:
            raise_descriptor_limit()
            self.serve(value, f"127.77.{value >> 24}.{value >> 16 & 255}:{value & 65535}")
        elif kind == UNLISTEN:
            if service := self.services.pop(value, None):
                service.stop()
        elif query := self.queries.pop(number, None):
            if kind == DATA:
                try:  # noqa: SIM105 (contextlib is slow to import)
                    query[0].sendto(data, query[1])
                except OSError:
                    pass  # The client asks again.
        elif connection := self.connections.get(number):
            if kind == DATA:
                connection.data(data)
            elif kind == CREDIT:
                connection.credit(value)
            elif kind == EOF:
                connection.eof()
            elif kind == CLOSE:
                connection.close()

    def serve(self, service: int, address: str) -> None:
        try:
            kind = Resolver if address.startswith("udp:") else Service
            self.services[service] = kind(self, service, listen(address))
        except OSError as error:
            if service < FIRST_OPTIONAL:
                busy = error.errno == errno.EADDRINUSE
                hint = " (does another gateway serve this box?)" if busy else ""
                sys.exit(f"cannot listen on {address}: {error.strerror}{hint}")
            if not address.startswith("["):  # Many boxes have no IPv6.
                self.output.send(BUSY, 0, service)

    def open(self, service: int) -> int:
        """Returns the number of a new stream."""
        self.output.send(OPEN, self.next_number, service)
        self.next_number += 2
        return self.next_number - 2

    def add(self, number: int, sock: socket.socket) -> None:
        connection = self.connections[number] = Connection(self.loop, sock)
        connection.peer = Stream(self, number)
        self.accepted += number % 2

    def remove(self, number: int) -> None:
        if not self.connections.pop(number).closing:
            self.output.send(CLOSE, number)
        self.accepted -= number % 2


class Stream(Peer):
    """The gateway's end of one connection."""

    def __init__(self, relay: Relay, number: int) -> None:
        self.relay = relay
        self.number = number

    def data(self, data: bytes | memoryview) -> None:
        self.relay.output.send(DATA, self.number, len(data))
        self.relay.output.pending += data

    def credit(self, count: int) -> None:
        self.relay.output.send(CREDIT, self.number, count)

    def eof(self) -> None:
        self.relay.output.send(EOF, self.number)

    def close(self) -> None:
        self.relay.remove(self.number)


class Service(Listener):
    """Passes each connection to one of the gateway's services."""

    def __init__(self, relay: Relay, number: int, sock: socket.socket) -> None:
        super().__init__(relay.loop, sock)
        self.relay = relay
        self.number = number

    def accepted(self, sock: socket.socket) -> None:
        self.relay.add(self.relay.open(self.number), sock)


class Resolver(Service):
    """Passes each datagram to the gateway, as a stream of its own."""

    def wake(self) -> None:
        try:
            query, sender = self.sock.recvfrom(MAX_QUERY)
        except OSError:
            return
        number = self.relay.open(self.number)
        self.relay.queries[number] = self.sock, sender
        stream = Stream(self.relay, number)
        stream.data(query)
        stream.eof()


def raise_descriptor_limit() -> None:
    import resource

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def listen(address: str) -> socket.socket:
    if address.startswith("/"):
        # A relay that was killed leaves its socket behind.
        probe = socket.socket(socket.AF_UNIX)
        if probe.connect_ex(address) == errno.ECONNREFUSED:
            os.unlink(address)
        probe.close()
        sock = socket.socket(socket.AF_UNIX)
        sock.bind(address)
    else:
        host, _, port = address.removeprefix("udp:").rpartition(":")
        place = host.strip("[]").encode(), int(port)
        if address.startswith("udp:"):
            sock = socket.socket(type=socket.SOCK_DGRAM)
            sock.bind(place)
            return sock
        sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(place)
    sock.listen(socket.SOMAXCONN)
    return sock


def rename_process() -> None:
    """Keeps an agent's 'pkill python' from cutting its own connections."""
    try:
        with open("/proc/self/comm", "wb") as name:
            name.write(b"relay")
    except OSError:
        pass  # The host starts a relay again if it is killed.


def relay(gate: str, *services: str) -> None:
    """Serves until the gateway hangs up, and keeps the gate open meanwhile.

    Each service is NUMBER=ADDRESS, where the address is [udp:]HOST:PORT or a socket's path.
    """
    rename_process()
    server = Relay(Loop())
    for service in services:
        number, _, address = service.partition("=")
        server.serve(int(number), address)
    open_gate(gate)
    try:
        server.run()
    except (ConnectionError, TimeoutError):
        pass  # That is how a gateway on the network hangs up.
    finally:
        close_gate(gate)


def dial(path: str, gate: str, *services: str) -> None:
    """Is relay, over the gateway's socket. If this fails, the host starts a relay itself."""
    os.setsid()  # Out of reach of the command's signals.
    os.chdir("/")
    sock = socket.socket(socket.AF_UNIX)
    sock.connect(path)
    for stream in STDIN, STDOUT:
        os.dup2(sock.fileno(), stream)
    sock.close()
    relay(gate, *services)
