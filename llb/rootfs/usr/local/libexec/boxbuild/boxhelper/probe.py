"""Waits until services answer on the box's loopback, which the host cannot reach.

A probe is PORT:GREETING:BUSY. The last two are in hex, and may be empty: what to
send, and what a server answers while it is still starting.
"""

import contextlib
import socket
import sys
import time

from .gate import open_gate


def answers(family: int, host: str, probe: str) -> bool:
    port, greeting, busy = probe.split(":")
    with contextlib.suppress(OSError), socket.socket(family) as client:
        client.settimeout(5)
        client.connect((host, int(port)))
        # With no listener, Linux may connect a socket to itself.
        if client.getsockname() == client.getpeername():
            return False
        if not greeting:
            return True
        client.sendall(bytes.fromhex(greeting))
        answer = b""
        while len(answer) < 1 << 16 and (more := client.recv(4096)):
            answer += more
            if bytes.fromhex(busy) in answer:
                return False
        return bool(answer)
    return False


def silent_port(seconds: str, probes: tuple[str, ...]) -> str | None:
    """Prints a line for each service that answers, and returns the first port that does not."""
    deadline = time.monotonic() + int(seconds)
    for probe in probes:
        while not (
            answers(socket.AF_INET, "127.0.0.1", probe) or answers(socket.AF_INET6, "::1", probe)
        ):
            if time.monotonic() > deadline:
                return probe.split(":")[0]
            time.sleep(0.02)
        # Flushed at once, since a short command may end the box before this process ends.
        print("ready", flush=True)
    return None


def open_for_services(gate: str, seconds: str, *probes: str) -> None:
    """Opens the gate once all answer. The host explains a failure."""
    if silent_port(seconds, probes):
        sys.exit(1)
    open_gate(gate)


def await_services(seconds: str, *probes: str) -> None:
    """Ends once all answer. It is for an orchestrator, which has a gate of its own."""
    if port := silent_port(seconds, probes):
        sys.exit(f"boxbuild: no service answered on port {port} in {seconds} seconds; see its log")
