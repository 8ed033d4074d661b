"""Time `omopfeat --help` beside a bare Python, and the whole demo.

python -m benchmarks.commands
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

OMOPFEAT = Path(sys.executable).with_name("omopfeat")


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    bare = min(seconds(sys.executable, "-c", "") for _ in range(10))
    start = min(seconds(OMOPFEAT, "--help") for _ in range(10))
    print(f"omopfeat --help: {start:.2f} s, {start / bare:.1f}x a bare Python (target: 0.3 s)")
    with tempfile.TemporaryDirectory() as folder:
        print(f"omopfeat demo: {seconds(OMOPFEAT, 'demo', '--out', folder):.0f} s (target: 120 s)")


if __name__ == "__main__":
    main()
