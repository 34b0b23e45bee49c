"""Which match specs give a version exactly, for the minimum age and for fixes alike.

go==1.26 does, and so does go=1.26.3: to conda that is 1.26.3.*, but it is how people name one
release. With fewer than three numbers, as in go=1.26, it is a series.
"""

import re
from typing import Any

from channel import exceptions, rattler

SPEC = re.compile(
    r"(?P<name>[\w.+-]+) *(?P<equals>==?) *(?P<version>[\w.!+]+)(?P<build> +[\w.*+]+)?"
)


def parse_version(text: str) -> Any:
    try:
        return rattler.Version(text)
    except exceptions.InvalidVersionError:
        return None


def is_series(equals: str, version: str) -> bool:
    return equals == "=" and version.count(".") < 2


def exact_version(spec: str) -> Any:
    """Returns None for a range."""
    parts = SPEC.fullmatch(spec)
    if not parts or is_series(parts["equals"], parts["version"]):
        return None
    return parse_version(parts["version"])


def with_version(spec: str, version: str) -> str:
    """Puts another version in an exact spec, which stays exact."""
    parts = SPEC.fullmatch(spec)
    assert parts
    before = spec[: parts.start("version")]
    if is_series(parts["equals"], version):
        before = before.replace("=", "==")
    # A pattern such as *_cp314t chooses a variant. A whole build string is the old version's.
    build = parts["build"] or ""
    return before + version + (build if "*" in build else "")
