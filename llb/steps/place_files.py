"""Copies files into a layer that is to lie above this root.

Arguments: the layer's folder, then the source, mode and path of each file.
"""

import shutil
import stat
import sys
from pathlib import Path


def place(layer: Path, source: str, mode: int, dest: Path) -> None:
    # A folder in the layer would replace a link below it, such as /bin.
    real = dest.parent.resolve() / dest.name
    if real.is_dir():
        sys.exit(f"{dest} is a folder of the box; end the path with the file's name")
    for folder in reversed(real.parents[:-1]):
        copy = layer / folder.relative_to("/")
        copy.mkdir(exist_ok=True)
        if folder.is_dir():
            # The top layer's mode and owner are the ones that count.
            below = folder.stat()
            shutil.chown(copy, below.st_uid, below.st_gid)
            copy.chmod(stat.S_IMODE(below.st_mode))
        elif folder.exists():
            sys.exit(f"{dest} cannot be added, since {folder} is a file of the box")
        else:
            copy.chmod(0o755)
    target = layer / real.relative_to("/")
    shutil.copyfile(source, target)
    shutil.chown(target, 0, 0)
    target.chmod(mode)


def main(layer: str, *args: str) -> None:
    for source, mode, dest in zip(args[::3], args[1::3], args[2::3], strict=True):
        place(Path(layer), source, int(mode, 8), Path(dest))


if __name__ == "__main__":
    main(*sys.argv[1:])
