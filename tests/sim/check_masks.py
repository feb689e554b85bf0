"""Holds the simulated cuInit against the high and medium rows of visibility-cases.tsv."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

table = Path(sys.argv[1]).read_text()
UUIDS = dict(re.findall(r"^# ([gm]\d) (\S+)", table, re.MULTILINE))
INSTANCES = {
    m: (int(g), int(c))
    for m, g, c in re.findall(r"^# (m\d) \S+ gi (\d) ci (\d)", table, re.MULTILINE)
}


def gpu(name, **keys):
    return {"uuid": UUIDS[name], **keys}


SLICES = [
    gpu(m, kind="slice", gpu_instance=g, compute_instance=c) for m, (g, c) in INSTANCES.items()
]
DENIED = {"denied": True}
SPLIT = [gpu("g0"), *SLICES, gpu("g1")]
MACHINES = {
    "plain": ("525.60.13", [gpu(f"g{i}") for i in range(4)]),
    "alone": ("580.178.04", [gpu("g3")]),
    "mixed": ("525.60.13", [gpu("g0", capability="6.1"), gpu("g1", capability="8.6")]),
    "cgroup": (
        "525.60.13",
        [gpu("g0", sim=DENIED), gpu("g1", sim=DENIED), gpu("g2"), gpu("g3")],
    ),
    "mig460": ("460.73.01", SPLIT),
    "mig525": ("525.60.13", SPLIT),
    "mig570": ("570.133.20", SPLIT),
    "migempty": ("525.60.13", [gpu("g0", mig_mode=True), gpu("g1")]),
    "migempty1": ("525.60.13", [gpu("g0", mig_mode=True)]),
}

# Driver 460 has no call that tells a slice's UUID, so each device is also known by its context.
PROBE = """
import os
from cuda_client import *
if code := code_of(init):
    print(f"error:{code}")
elif hasattr(library, "cuDeviceGetUuid_v2"):
    print(",".join(uuids()))
else:
    for ordinal in range(len(uuids("cuDeviceGetUuid"))):
        open_context(ordinal)
    print(",".join(context["uuid"] for context in report()["contexts"]))
"""
NAMES = {uuid[4:]: name for name, uuid in UUIDS.items()}
NAMES |= {f"MIG-{UUIDS['g0']}/{g}/{c}": m for m, (g, c) in INSTANCES.items()}


def observe(folder, machine, order, mask):
    driver, devices = MACHINES[machine]
    environment = dict(os.environ)
    if order != "unset":
        environment["CUDA_DEVICE_ORDER"] = order
    if mask != "unset":
        environment["CUDA_VISIBLE_DEVICES"] = mask[1:-1]
    answer = subprocess.check_output(
        [
            "gpuset-sim",
            "--state",
            f"{folder}/{machine}",
            "-",
            sys.executable,
            "-Sc",
            PROBE,
        ],
        input=json.dumps({"schema": 1, "driver": driver, "devices": devices}),
        env=environment,
        text=True,
    )
    return [NAMES.get(word, word) for word in answer.strip().split(",")]


def agrees(got, expected):
    if expected.startswith("error:"):
        return got in [[f"error:{code}"] for code in expected[6:].split("|")]
    return any(
        sorted(got) == sorted(choice[9:].split(","))
        if choice.startswith("anyorder:")
        else got == choice.split(",")
        for choice in expected.split("|")
    )


checked = 0
with tempfile.TemporaryDirectory() as states:
    for row in table.splitlines():
        if not row.endswith(("\thigh", "\tmedium")) or row.startswith("mps:"):
            continue
        machine, order, mask, expected, _, _ = row.split("\t")
        got = observe(states, machine.split(":")[0], order, mask)
        checked += 1
        if not agrees(got, expected):
            print("wrong:", got, "for", row)
print(checked, "rows")
