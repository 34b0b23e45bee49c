"""Manages the venv of the project in the workspace, for setup.sh and the tool wrappers."""


class SetupError(Exception):
    """A failure whose message names the cause and the way out."""
