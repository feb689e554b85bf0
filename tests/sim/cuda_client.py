"""A thin client of libcuda for the simulator's tests. A failed call raises CudaError."""

import ctypes
import json
import subprocess
import sys
import uuid
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
CONTEXT = 300 * MIB
library = ctypes.CDLL("libcuda.so.1")


class CudaError(Exception):
    pass


def call(name, *arguments):
    if code := getattr(library, name)(*arguments):
        raise CudaError(code)


def code_of(action, *arguments):
    try:
        action(*arguments)
    except CudaError as error:
        return error.args[0]
    return 0


def fetch(kind, name, *arguments):
    result = kind()
    call(name, byref(result), *arguments)
    return result


def init():
    call("cuInit", 0)


def uuids(function="cuDeviceGetUuid_v2"):
    init()
    count = fetch(c_int, "cuDeviceGetCount").value
    return [str(uuid.UUID(bytes=fetch(ctypes.c_char * 16, function, i).raw)) for i in range(count)]


def open_context(ordinal=0):
    init()
    call("cuCtxSetCurrent", fetch(c_void_p, "cuDevicePrimaryCtxRetain", ordinal))


def close_context(ordinal=0):
    call("cuDevicePrimaryCtxRelease_v2", ordinal)


def allocate(size):
    return fetch(c_uint64, "cuMemAlloc_v2", c_size_t(size))


def free_memory():
    return fetch(c_size_t, "cuMemGetInfo_v2", byref(c_size_t())).value


def report():
    return json.loads(subprocess.check_output(["gpuset-sim", "--report"]))


def holders():
    return {context["pid"]: context["memory"] for context in report()["contexts"]}


def spawn(code, prefix=(), **options):
    """Runs code in another client, which then lives until its input ends."""
    script = (
        f"import os, sys\nfrom cuda_client import *\n{code}\nsys.stdout.flush()\nsys.stdin.read()"
    )
    command = [*prefix, sys.executable, "-c", script]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    )


def holder(ordinal=0, **options):
    process = spawn(f"print(code_of(open_context, {ordinal}))", **options)
    code = process.stdout.readline()
    assert code == "0\n", code
    return process
