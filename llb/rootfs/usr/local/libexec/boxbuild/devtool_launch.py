"""Usage: devtool_launch.py SITE_PACKAGES SCRIPT [ARG...]

Runs a console script with another venv's packages after this interpreter's own,
so that the project's version of a library wins over the toolchain's.
"""

import runpy
import site
import sys

if __name__ == "__main__":
    site.addsitedir(sys.argv[1])
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
