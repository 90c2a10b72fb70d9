"""`mvmwm`, with a fault in the first write of a file: faulty.py kill|full PATTERN ARGUMENTS..."""

import errno
import os
import re
import signal
import sys

from mvmwm_core.cli import main


def faulty(function, path_of):
    def call(first, *others):
        if re.search(pattern, str(path_of(first, *others))):
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return function(first, *others)

    return call


if __name__ == "__main__":
    how, pattern = sys.argv.pop(1), sys.argv.pop(1)
    os.fsync = faulty(os.fsync, lambda descriptor: os.readlink(f"/proc/self/fd/{descriptor}"))
    os.replace = faulty(os.replace, lambda source, target: source)
    os.rename = faulty(os.rename, lambda source, target: source)
    sys.exit(main())
