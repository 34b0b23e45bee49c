"""pylock.toml (PEP 751) as requirements, which any index can serve."""

from collections.abc import Iterator

from packaging.markers import Marker

from projectenv.manifest import Table


def requirements(lock: Table, python: str, extras: list[str], groups: list[str]) -> Iterator[str]:
    environment: Table = {
        "python_full_version": python,
        "implementation_version": python,
        "python_version": python.rpartition(".")[0],
        "extras": frozenset(extras),
        "dependency_groups": frozenset(groups),
    }
    for package in lock.get("packages", []):
        name, marker = package["name"], package.get("marker")
        if marker and not Marker(marker).evaluate(environment, context="lock_file"):
            continue
        files = [*package.get("wheels", []), *filter(None, map(package.get, ("sdist", "archive")))]
        hashes = "".join(
            f" --hash={algorithm}:{digest}"
            for file in files
            for algorithm, digest in file["hashes"].items()
            if algorithm == "sha256" or "sha256" not in file["hashes"]
        )
        direct = package.get("directory") or package.get("vcs") or package.get("archive")
        if not direct:
            yield f"{name}=={package['version']}{hashes}"
            continue
        below = f"#subdirectory={direct['subdirectory']}" if "subdirectory" in direct else ""
        place = direct.get("url") or f"./{direct['path']}"
        if "vcs" in package:
            yield f"{name} @ {direct['type']}+{place}@{direct['commit-id']}{below}"
        else:
            yield f"{'-e ' if direct.get('editable') else ''}{place}{below}{hashes}"
