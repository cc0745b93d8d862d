"""As sitecustomize: logs at exit how many objects the garbage collector still has to traverse."""

import atexit
import gc
import os
import sys

if "resource_tracker" not in " ".join(sys.orig_argv):
    atexit.register(lambda: os.write(2, b"tracked objects: %d\n" % len(gc.get_objects())))
