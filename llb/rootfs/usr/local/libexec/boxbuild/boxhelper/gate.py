"""Meets a need of the gate, as '../helper open' does, without starting a process."""

import os


def open_gate(file: str) -> None:
    os.close(os.open(file, os.O_WRONLY | os.O_CREAT, 0o644))
    try:
        pipe = os.open(f"{file}.pipe", os.O_RDWR | os.O_NONBLOCK)
    except FileNotFoundError:
        return  # Nobody waits yet.
    os.write(pipe, b"\n")
    os.close(pipe)


def close_gate(file: str) -> None:
    if os.path.exists(file):
        os.unlink(file)
