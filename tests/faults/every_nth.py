"""Runs a command again and again, failing its first, second, ... allocation or NVML call.

Usage: every_nth.py allocation|call [--same] [--reset SHELL] ARGUMENT...

Each run must end in success, or in a message and one of gpuset's own exit codes. With --same, a
run that ends as the undisturbed one did must also print the same. Prints how many runs it made.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

kind, *words = sys.argv[1:]
same = words[0] == "--same" and words.pop(0)
reset = words[0] == "--reset" and words.pop(0) and words.pop(0)
reached = Path("reached").absolute()


def output_of(*command):
    """These only set the scene, and a search for leaks would take most of their time."""
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    return subprocess.check_output(
        command, stdin=subprocess.DEVNULL, env=os.environ | {"ASAN_OPTIONS": options}
    )


def nvml_calls():
    return json.loads(output_of("gpuset-sim", "--report"))["nvml_calls"]


def attempt(nth):
    """The result, and whether the command got as far as its Nth."""
    if reset:
        output_of("sh", "-c", reset)
    reached.unlink(missing_ok=True)
    environment = dict(os.environ)
    if kind == "call":
        output_of("gpuset-sim", "--set", f"fail_nth={nth}")
        before = nvml_calls()
    else:
        environment |= {"FAIL_ALLOCATION": str(nth), "FAULT_REACHED": str(reached)}
    result = subprocess.run(
        ["gpuset-scarce", *words],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
        check=False,
    )
    if kind == "allocation":
        return result, reached.exists()
    output_of("gpuset-sim", "--set", "fail_nth=0")
    return result, nvml_calls() - before >= nth


def complaint_about(result, usual):
    if result.returncode not in (0, 1, 2, 75, 125) or b"Sanitizer" in result.stderr:
        return "it crashed"
    if result.returncode != usual.returncode and not (result.stderr or result.stdout):
        return "it failed without a word"
    if same and not result.stderr and result.stdout != usual.stdout:
        return "it printed something else in silence"
    if "--json" in words and result.stdout:
        json.loads(result.stdout)
    return None


usual, _ = attempt(0)
if usual.returncode > 1:
    sys.exit(f"{words} fails by itself: {usual.stderr}")
nth, got_there = 0, True
while got_there:
    nth += 1
    result, got_there = attempt(nth)
    if complaint := complaint_about(result, usual):
        said = (result.stdout[-600:] + result.stderr[:1500]).decode(errors="replace")
        sys.exit(f"{kind} {nth} of {words}: {complaint} ({result.returncode})\n{said}")
print(nth)
