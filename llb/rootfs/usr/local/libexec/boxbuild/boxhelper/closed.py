"""Finds out whether a Pod's NetworkPolicy is enforced, by trying to reach its gateway's Pod."""

import contextlib
import select
import signal
import socket
import sys
import time

from .link import SILENT_SECONDS, Header, await_gateway, say

# The gateway sends back whatever follows this greeting.
CHECKING = b"boxbuild check 1\n"
# What a probe port answers. Nothing else counts, since a service mesh accepts any connection.
PROBE_GREETING = b"boxbuild probe 1\n"
ROUND_SECONDS = 1.5

WAITING = """waiting for the gateway to connect. Its Pod may still be starting, or lack its Secret.
Where this Pod is NAME, see 'kubectl describe pod NAME-gateway' and 'kubectl logs NAME-gateway'.
'boxbuild export secret' prints the Secret."""
REACHED = """the box was not started: it can reach {ports} of its gateway's Pod ({address}), \
which its NetworkPolicy forbids.
Either the cluster's network plugin does not enforce NetworkPolicy, or another policy opens \
{ports} for this Pod.
Use a plugin that enforces it, or keep other policies from selecting this Pod \
(see 'kubectl get networkpolicy').
To run a box that can get around its gateway, export it again with --accept unenforced-policy."""


def start_probes(header: Header) -> dict[socket.socket, str]:
    family = socket.AF_INET6 if ":" in header.address else socket.AF_INET
    probes = {}
    for port in header.probes:
        for kind, name in (socket.SOCK_STREAM, "TCP"), (socket.SOCK_DGRAM, "UDP"):
            sock = socket.socket(family, kind)
            sock.setblocking(False)
            sock.connect_ex((header.address, port))
            if kind == socket.SOCK_DGRAM:
                with contextlib.suppress(OSError):
                    sock.send(CHECKING)
            probes[sock] = f"{port}/{name}"
    return probes


def greeted(probes: dict[socket.socket, str], seconds: float) -> list[str]:
    """Removes the probes that end in that time, and returns those that were greeted."""
    ports = []
    deadline = time.monotonic() + seconds
    while probes and (left := deadline - time.monotonic()) > 0:
        for sock in select.select(list(probes), [], [], left)[0]:
            port = probes.pop(sock)
            with sock, contextlib.suppress(OSError):
                if sock.recv(256) == PROBE_GREETING:
                    ports.append(port)
    return ports


def reached_ports(link: socket.socket, header: Header) -> list[str]:
    """Raises ConnectionError if the gateway is gone, whose silence would look like a policy."""
    probes = start_probes(header)
    try:
        ports = greeted(probes, ROUND_SECONDS)
        try:
            link.sendall(b"?")
            if link.recv(1) != b"?":
                raise ConnectionResetError
        except OSError as error:
            raise ConnectionError from error
        # A gateway that was only slow has had its turn by now.
        return sorted(ports + greeted(probes, 0.1))
    finally:
        for sock in probes:
            sock.close()


def open_ports(link: socket.socket, header: Header, seconds: float) -> list[str]:
    """Tries until none is reached, since a plugin may apply a new Pod's policy late."""
    deadline = time.monotonic() + seconds
    ports = reached_ports(link, header)
    while ports and time.monotonic() < deadline:
        time.sleep(0.5)
        # Once a port was open, a single silent round may be lost packets.
        ports = reached_ports(link, header) or reached_ports(link, header)
    return ports


def check_closed(port: str, seconds: str = "20") -> None:
    """Fails if, after so many seconds, the gateway's Pod can still be reached."""
    # As a container's first process, it would ignore the signal.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    while True:
        link, header = await_gateway(int(port), WAITING)
        if not header.probes:
            sys.exit("boxbuild: the gateway has no port to check the policy with; export again")
        with link:
            link.settimeout(SILENT_SECONDS)
            try:
                link.sendall(CHECKING)
                ports = open_ports(link, header, float(seconds))
            except ConnectionError:
                continue
        if ports:
            named = ("port " if len(ports) == 1 else "ports ") + ", ".join(ports)
            say(REACHED.format(ports=named, address=header.address))
            sys.exit(1)
        return
