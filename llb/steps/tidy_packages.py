"""Takes secrets and chance out of the files that maintainer scripts wrote.

Standard input has their paths, each ended by a NUL. Files that a package ships
are not among them: a test key in a .deb is public, and pinned.
"""

import hashlib
import io
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

PEM_KEY = re.compile(
    rb"-----BEGIN ((?:[A-Z0-9]+ )*PRIVATE KEY(?: BLOCK)?)-----"
    # The line ends may be escaped, as in JSON.
    rb"(?:[\w\s+/=:,.\\]|-(?!-)){40,}-----END \1-----\r?\n?"
)
PEM_BLOCK = re.compile(rb"-----BEGIN [A-Z0-9 ]+-----.*?-----END [A-Z0-9 ]+-----", re.DOTALL)
# Secrets in a format of their own: Dropbear's, GnuPG's, MUNGE's and BIND's.
KEY_PATH = re.compile(
    r"(_host_key|/private-keys-v1\.d/.*\.key|/secring\.gpg|/munge\.key|/rndc\.key)$"
)
# The object identifier of a key in a PKCS #12 file.
KEY_BAG = bytes.fromhex("060b2a864886f70d010c0a0102")
JKS_MAGIC = b"\xfe\xed\xfe\xed\0\0\0\2"


def openssl(data: bytes, *args: str) -> bytes:
    """Returns nothing for data that openssl cannot read."""
    if not shutil.which("openssl"):
        return b""
    done = subprocess.run(["openssl", *args], input=data, capture_output=True, check=False)
    return done.stdout if done.returncode == 0 else b""


def public_half(key: bytes) -> bytes:
    return openssl(key, "pkey", "-pubout", "-passin", "pass:")


def remove(path: Path, what: str) -> None:
    print(f"removed {path}: {what}")
    # Such as the link by hash that OpenSSL finds a certificate through.
    for neighbour in path.parent.iterdir():
        if neighbour.is_symlink() and neighbour.resolve() == path:
            neighbour.unlink()
    path.unlink()


def take_keys(path: Path, data: bytes) -> list[bytes]:
    """Removes a file's private keys, and returns them."""
    # DER starts with a sequence, whose first member in a key is a small version number.
    der = re.match(rb"\x30(\x82..|\x81.|.)\x02\x01[\0-\3]", data, re.DOTALL)
    if KEY_PATH.search(str(path)) or (der and (KEY_BAG in data or public_half(data))):
        remove(path, "a private key")
        return [data]
    keys = [match.group() for match in PEM_KEY.finditer(data)]
    if keys and PEM_BLOCK.sub(b"", data).strip():
        print(f"removed a private key from {path}")
        path.write_bytes(PEM_KEY.sub(b"", data))
    elif keys:
        remove(path, "a private key")
    return keys


def settle_java_store(data: bytes) -> bytes:
    """Gives the entries of a JKS store of CA certificates one date and one order.

    It returns nothing for a store that holds a private key.
    """

    def seal(body: bytes) -> bytes:
        return (
            body
            + hashlib.sha1("changeit".encode("utf-16-be") + b"Mighty Aphrodite" + body).digest()
        )

    def counted(width: int) -> bytes:
        length = stream.read(width)
        return length + stream.read(int.from_bytes(length))

    stream = io.BytesIO(data[12:-20])
    date = struct.pack(">Q", int(os.environ["SOURCE_DATE_EPOCH"]) * 1000)
    entries = []
    while tag := stream.read(4):
        if int.from_bytes(tag) == 1:
            return b""
        alias, _ = counted(2), stream.read(8)
        entries.append(tag + alias + date + counted(2) + counted(4))
    # A store with a password of its own cannot be sealed again.
    return seal(data[:12] + b"".join(sorted(entries))) if seal(data[:-20]) == data else data


def settle_git_config(data: bytes) -> bytes:
    """Sorts the settings of git-lfs, which writes them in a random order."""
    section = re.compile(rb'(?<=\[filter "lfs"\]\n)(?:\t.*\n)+')
    return section.sub(
        lambda match: b"".join(sorted(match.group().splitlines(keepends=True))), data
    )


def main() -> None:
    public_keys: set[bytes] = set()
    companions: set[Path] = set()
    certificates: dict[Path, bytes] = {}
    for name in sys.stdin.buffer.read().split(b"\0")[:-1]:
        path = Path(os.fsdecode(name))
        # Bytecode holds only what its pinned source does.
        if path.suffix == ".pyc":
            continue
        data = path.read_bytes()
        if data.startswith(JKS_MAGIC):
            if settled := settle_java_store(data):
                path.write_bytes(settled)
            else:
                remove(path, "a Java store with a private key")
        elif path.name == "gitconfig":
            path.write_bytes(settle_git_config(data))
        elif keys := take_keys(path, data):
            public_keys.update(filter(None, map(public_half, keys)))
            companions.add(path.with_name(path.name + ".pub"))
        elif data.count(b"-----BEGIN CERTIFICATE-----") == 1:
            certificates[path] = data

    # What was made from a key is of no use without it, and differs in each build.
    for path, data in certificates.items():
        if public_keys and openssl(data, "x509", "-pubkey", "-noout") in public_keys:
            remove(path, "the certificate of a removed key")
    for path in sorted(filter(Path.exists, companions)):
        remove(path, "the public half of a removed key")


if __name__ == "__main__":
    main()
