"""Takes the connection of a gateway that runs in a container of its own.

That gateway connects to the box, which so needs no way out. It sends GREETING and one
line of JSON. internal/box/standalone/link.go has its side.
"""

import contextlib
import ipaddress
import json
import os
import select
import socket
import sys
import time
from typing import NamedTuple

from .gate import close_gate
from .process import become

HELPER = __file__.rsplit("/", 2)[0] + "/helper"
GREETING = b"boxbuild gateway 1\n"
MAX_HEADER = 1 << 20
HEADER_SECONDS = 10
MAX_CALLERS = 32
# A gateway that has not answered for this long is gone, and its successor is waiting.
SILENT_SECONDS = 20


class Header(NamedTuple):
    services: list[str]
    certificate: str
    # The gateway's own address, and its ports that a closed box cannot reach.
    address: str
    probes: list[int]


class Caller(NamedTuple):
    received: bytearray
    deadline: float


def say(message: str) -> None:
    print(f"boxbuild: {message}", file=sys.stderr, flush=True)


def listen(port: int) -> socket.socket:
    said = False
    while True:
        try:
            if socket.has_dualstack_ipv6():
                with contextlib.suppress(OSError):
                    return socket.create_server(
                        ("", port), family=socket.AF_INET6, dualstack_ipv6=True
                    )
            return socket.create_server(("", port))
        except OSError as error:
            if not said:
                say(f"waiting for port {port}, which the gateway needs: {error.strerror}")
            said = True
            time.sleep(0.2)


def read_header(sock: socket.socket, received: bytearray) -> Header | None:
    """Returns None while the header is incomplete, and raises ValueError if it is not one."""
    more = sock.recv(1 << 16)
    received += more
    if not more or len(received) > MAX_HEADER:
        raise ValueError("no header")
    if not GREETING.startswith(received[: len(GREETING)]):
        if received.startswith(GREETING[:-2]):
            say("the gateway is of another version of boxbuild than this image; export again")
        raise ValueError("no greeting")
    if len(received) <= len(GREETING) or not received.endswith(b"\n"):
        return None
    try:
        fields = json.loads(received[len(GREETING) :])
        return Header(
            [str(service) for service in fields["services"] or ()],
            str(fields["certificate"]),
            str(ipaddress.ip_address(fields["address"])),
            [int(port) for port in fields["probes"] or ()],
        )
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError("a damaged header") from error


def await_gateway(port: int, note: str = "") -> tuple[socket.socket, Header]:
    """Reads from all callers at once, so that a silent one delays no other.

    The note is printed if that takes a while.
    """
    callers: dict[socket.socket, Caller] = {}

    def hang_up(sock: socket.socket) -> None:
        del callers[sock]
        sock.close()

    note_at = time.monotonic() + 5
    with listen(port) as listener:
        listener.setblocking(False)
        while True:
            now = time.monotonic()
            if note and now > note_at:
                say(note)
                note = ""
            for sock, caller in list(callers.items()):
                if now > caller.deadline or len(callers) > MAX_CALLERS:
                    hang_up(sock)
            for sock in select.select([*callers, listener], [], [], 1)[0]:
                if sock is listener:
                    with contextlib.suppress(OSError):
                        caller = Caller(bytearray(), time.monotonic() + HEADER_SECONDS)
                        callers[listener.accept()[0]] = caller
                    continue
                try:
                    header = read_header(sock, callers[sock].received)
                except (OSError, ValueError):
                    hang_up(sock)
                    continue
                if header:
                    del callers[sock]
                    for other in callers:
                        other.close()
                    tune(sock)
                    return sock, header


def tune(sock: socket.socket) -> None:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (
        (socket.TCP_NODELAY, 1),
        (socket.TCP_KEEPIDLE, 2),
        (socket.TCP_KEEPINTVL, 2),
        (socket.TCP_USER_TIMEOUT, SILENT_SECONDS * 1000),
    ):
        with contextlib.suppress(OSError):  # A sandboxed runtime may lack one.
            sock.setsockopt(socket.IPPROTO_TCP, option, value)


def accept(port: str, gate: str) -> None:
    """Waits for the gateway, and becomes the relay on its connection."""
    close_gate(gate)  # A relay that was killed has left it open.
    sock, header = await_gateway(int(port))
    for stream in 0, 1:
        os.dup2(sock.fileno(), stream)
    os.environ["BOXBUILD_GATEWAY_CA"] = header.certificate
    become((HELPER, "relay", gate, *header.services))
