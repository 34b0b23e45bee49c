"""Runs one verb. Only its own module is imported, since a box's command waits for some."""

import sys

# The module of each verb. Its function has the verb's name, and documents the arguments.
VERBS = {
    "relay": "relay",
    "dial": "relay",
    "accept": "link",
    "check-closed": "closed",
    "forward": "forward",
    "serve-forwards": "forward",
    "hold-lifeline": "lifeline",
    "await-services": "probe",
    "open-for-services": "probe",
    "set-up": "setup",
    "share": "share",
    "with-login": "logins",
    "serve": "service",
    "run": "service",
    "keep": "service",
}


def main(verb: str = "", *args: str) -> None:
    if verb not in VERBS:
        sys.exit(f"boxbuild: the helper has no verb {verb!r}")
    # An isolated interpreter does not search the script's folder.
    sys.path.insert(0, __file__.rsplit("/", 2)[0])
    module = __import__(f"boxhelper.{VERBS[verb]}", fromlist=["*"])
    getattr(module, verb.replace("-", "_"))(*args)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
