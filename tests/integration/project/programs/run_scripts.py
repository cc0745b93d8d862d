"""Run each script in argv as __main__, with its own globals. Sharing one process saves the import time."""

import runpy
import sys

if __name__ == "__main__":
    for script in sys.argv[1:]:
        runpy.run_path(script, run_name="__main__")
