"""Time and peak memory, for every benchmark.

A child process starts with its parent's peak memory, so this module imports nothing large.
"""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool


def peak_megabytes(usage=None):
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def timed(work, tries=1):
    """The seconds of the fastest try, and the result."""
    seconds = []
    for _ in range(tries):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def apart(function, *arguments, start="spawn"):
    """Call a function in a new process, whose memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(function, *arguments).result()


def command(arguments, limit):
    """The figures of an omopfeat command, start-up included, or its error."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "omopfeat", *arguments],
            stdout=subprocess.DEVNULL,
            stderr=log,
            preexec_fn=lambda: signal.alarm(limit),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode < 0:
            return _killed(limit)
        if process.returncode:
            log.seek(0)
            return {"error": log.read()[-500:]}
    return {"seconds": seconds, "cpu": usage.ru_utime + usage.ru_stime, "mb": peak_megabytes(usage)}


def call(function, arguments, limit):
    """The figures of a call in a process that has imported omopfeat, or its error."""
    multiprocessing.set_forkserver_preload(["benchmarks.imports"])
    try:
        return apart(_call, function, arguments, limit, start="forkserver")
    except BrokenProcessPool:
        return _killed(limit)


def _call(function, arguments, limit):
    signal.alarm(limit)
    try:
        seconds, _ = timed(lambda: function(*arguments))
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"[:500]}
    return {"seconds": seconds, "cpu": sum(os.times()[:4]), "mb": peak_megabytes()}


def _killed(limit):
    return {"error": f"Killed, at the limit of {limit} s or for its memory."}
