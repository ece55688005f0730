"""Running the program short of memory, and measuring what it uses."""

import resource
import subprocess
import sys

from helpers import PROGRAM, SANITIZED

# A forked child starts with its parent's peak, so a small parent takes the measurement.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def memory_cap(size):
    """For `preexec_fn`. A sanitizer reserves terabytes of addresses, so it gets no cap."""
    return None if SANITIZED else lambda: resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def status_and_peak(*arguments):
    """The exit status, and the most resident memory in megabytes."""
    command = [sys.executable, "-S", "-c", MEASURE, PROGRAM, *arguments]
    status, peak = map(int, subprocess.check_output(command).split())
    return status, peak / (1e6 if sys.platform == "darwin" else 1e3)
