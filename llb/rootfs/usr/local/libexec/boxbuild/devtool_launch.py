"""Usage: devtool_launch.py SITE_PACKAGES SCRIPT [ARG...]

Runs a console script with another venv's packages after this interpreter's own,
so that the project's version of a library wins over the toolchain's. It runs on
the project's Python, which may be as old as 3.9.
"""

import os
import runpy
import site
import sys

if __name__ == "__main__":
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    site.addsitedir(sys.argv[1])
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
