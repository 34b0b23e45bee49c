"""Manages the venv of the project in the workspace, for setup.sh and the tool wrappers."""


class SetupError(Exception):
    """A failure whose message names the cause and the way out."""


def plain(name: str) -> str:
    """Spells a name as PEP 503 does. The library for it is slow to import."""
    return "-".join(filter(None, name.lower().replace("_", "-").replace(".", "-").split("-")))
