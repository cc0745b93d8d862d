"""Print the digest of each case in the file argv[2], as read from the server at argv[1]."""

import hashlib
import json
import sys
from pathlib import Path

from gaussstream_client import sync

assert Path(sync.__file__).is_relative_to(Path.cwd()), f"{sync.__file__} is outside the release's source tree"
for case in json.loads(Path(sys.argv[2]).read_text()):
    with sync.connect(sys.argv[1], **case["checkpoint"]) as stream:
        print(hashlib.sha256(stream.take(case["count"])).hexdigest())
        stream.seek(0)
        stream.take(9)
