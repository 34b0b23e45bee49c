"""Where conda-forge or its mirror is, and the client that reaches it."""

import base64
import os
from urllib.parse import unquote, urlsplit

import rattler
from rattler import networking

PUBLIC = rattler.Channel("conda-forge").base_url.rstrip("/")
SOURCE = urlsplit(os.environ.get("MIRROR") or PUBLIC)
# The login goes in a header, so that the cache and the errors do not hold it.
CHANNEL = SOURCE._replace(netloc=SOURCE.netloc.rpartition("@")[2]).geturl()


def login(host: str, _path: str) -> dict[str, str] | None:
    if SOURCE.username is None or host.strip("[]") != SOURCE.hostname:
        return None
    pair = unquote(f"{SOURCE.username}:{SOURCE.password or ''}")
    return {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}


CLIENT = networking.Client([networking.RetryMiddleware(), networking.AddHeadersMiddleware(login)])
