"""Poetry's tables and lock, as requirements that uv can read."""

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from projectenv import plain
from projectenv.manifest import Table

_CLAUSE = re.compile(r"(\^|~=|~|[<>]=?|[=!]?=)?\s*v?(\d[^\s,]*)")


def specifier(constraint: str) -> str:
    """Spells a constraint such as ^1.2 as PEP 440 does. Of alternatives it takes the last."""
    clauses = []
    for operator, version in _CLAUSE.findall(constraint.rpartition("|")[2]):
        if operator not in ("^", "~"):
            clauses.append(("==" if operator in ("", "=") else operator) + version)
            continue
        version = version.removesuffix(".*")
        parts = [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        if operator == "~":
            kept = min(1, len(parts) - 1)
        else:
            kept = next((i for i, part in enumerate(parts) if part), len(parts) - 1)
        clauses += [f">={version}", "<" + ".".join(map(str, [*parts[:kept], parts[kept] + 1]))]
    return ",".join(clauses)


def allows(constraint: str, version: str) -> bool:
    choices = filter(None, constraint.split("|"))
    return any(SpecifierSet(specifier(choice)).contains(version) for choice in choices)


def requirements(table: Table, python: str, *, locked: bool, extra: set[str]) -> Iterator[str]:
    """Reads a table of dependencies. With a lock, that gives the versions and sources."""
    for name, value in table.items():
        for choice in value if isinstance(value, list) else [value]:
            entry = {"version": choice} if isinstance(choice, str) else choice
            unwanted = entry.get("optional") and plain(name) not in extra
            if name == "python" or unwanted or not allows(entry.get("python", "*"), python):
                continue
            if entry.get("platform", "linux") != "linux":
                continue
            extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
            marker = f" ; {entry['markers']}" if "markers" in entry else ""
            if "path" in entry:
                yield f"{'-e ' if entry.get('develop') else ''}./{entry['path']}{extras}{marker}"
            elif locked:
                yield name + extras + marker
            elif "git" in entry:
                at = entry.get("rev") or entry.get("tag") or entry.get("branch") or "HEAD"
                yield f"{name}{extras} @ git+{entry['git']}@{at}{marker}"
            elif "url" in entry:
                yield f"{name}{extras} @ {entry['url']}{marker}"
            else:
                yield name + extras + specifier(entry.get("version", "*")) + marker


def groups(tool: Table) -> dict[str, Table]:
    found = {name: group.get("dependencies", {}) for name, group in tool.get("group", {}).items()}
    if "dev-dependencies" in tool:
        found["dev"] = tool["dev-dependencies"] | found.get("dev", {})
    return found


def constraints(lock: Table, python: str) -> Iterator[str]:
    """Fixes every locked package. Locks before 2.1 do not say which of them a group needs."""
    versions: dict[str, list[Table]] = {}
    for package in lock.get("package", []):
        if allows(package.get("python-versions", "*"), python):
            versions.setdefault(package["name"], []).append(package)
    for name, packages in versions.items():
        # With no markers to tell versions apart, the newest that this Python can run is its own.
        for package in packages if all("markers" in p for p in packages) else packages[-1:]:
            markers = package.get("markers", {}) if len(packages) > 1 else {}
            markers = [markers] if isinstance(markers, str) else markers.values()
            marker = " ; " + " or ".join(f"({m})" for m in markers) if markers else ""
            source = package.get("source", {})
            files = package.get("files") or lock["metadata"].get("files", {}).get(name, [])
            hashes = "".join(f" --hash={file['hash']}" for file in files)
            below = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
            match source.get("type"):
                case "git":
                    commit = source["resolved_reference"]
                    yield f"{name} @ git+{source['url']}@{commit}{below}{marker}"
                case "url":
                    yield f"{name} @ {source['url']}{below}{marker}{hashes}"
                case "directory" | "file":
                    pass
                case _:
                    yield f"{name}=={package['version']}{marker}{hashes}"
