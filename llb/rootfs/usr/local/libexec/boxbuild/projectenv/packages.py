"""What a venv holds, and which of its packages need which."""

import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Package:
    version: str
    requires: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()

    def needs(self, extra: str) -> list[Requirement]:
        """Returns what it requires on this platform, given one extra or the empty string."""
        needs = []
        for line in self.requires:
            try:
                need = Requirement(line)
            except InvalidRequirement:
                # Old packages have malformed versions here, and the name is what matters.
                if not (name := re.match(r"[A-Za-z0-9]+([._-]+[A-Za-z0-9]+)*", line)):
                    continue
                need = Requirement(name[0])
            if need.marker is None or need.marker.evaluate({"extra": extra}):
                needs.append(need)
        return needs


def installed(site_packages: Path) -> dict[str, Package]:
    """Reads the metadata only. No code from the venv runs."""
    found: dict[str, Package] = {}
    # "~" starts the name of a folder that pip had set aside when it was interrupted.
    for info in sorted(site_packages.glob("[!~]*.*-info")):
        if info.is_dir() and not any((info / f).is_file() for f in ("METADATA", "PKG-INFO")):
            continue
        dist = metadata.Distribution.at(info)
        fields = dist.metadata
        if "Name" in fields and "Version" in fields:
            found[canonicalize_name(fields["Name"])] = Package(
                fields["Version"],
                tuple(dist.requires or ()),
                tuple(fields.get_all("Provides-Extra") or ()),
            )
    return dict(sorted(found.items()))


def needed_by(roots: set[str], packages: dict[str, Package]) -> dict[str, str]:
    """Maps each package that the roots need, directly or not, to a root that needs it.

    pip does not record which extras were asked for. So an extra of a root counts
    when everything that it requires is installed.
    """
    todo = [(root, root, "") for root in sorted(roots)]
    for root in sorted(roots):
        for extra in packages[root].extras:
            if all(canonicalize_name(n.name) in packages for n in packages[root].needs(extra)):
                todo.append((f"{root}[{extra}]", root, extra))

    reasons: dict[str, str] = {}
    seen = set()
    # Depth first, so that a plain dependency is found before one through an extra.
    todo.reverse()
    while todo:
        reason, name, extra = todo.pop()
        if (name, extra) in seen:
            continue
        seen.add((name, extra))
        for need in packages[name].needs(extra):
            if (needed := canonicalize_name(need.name)) in packages:
                reasons.setdefault(needed, reason)
                todo += [(reason, needed, e) for e in ("", *need.extras)]
    return reasons
