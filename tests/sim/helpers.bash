# Shared by tests/sim*.bats.
# shellcheck source=tests/helpers.bash
. "$(dirname "${BASH_SOURCE[0]}")/../helpers.bash"
PYTHON=$CONDA_TOOLS/bin/python
export PYTHONPATH=$ROOT/tests/sim PYTHONDONTWRITEBYTECODE=1

# machine DEVICES [KEYS]: writes a machine file and prints its name.
machine() {
    local file
    file=$(mktemp "$BATS_TEST_TMPDIR/machine.XXXXXX")
    printf '{"schema":1,%s"devices":[%s]}\n' "${2:+$2,}" "$1" >"$file"
    echo "$file"
}

# python_on MACHINE <SCRIPT: runs it with NVIDIA's bindings and cuda_client at hand.
python_on() {
    need "Python with nvidia-ml-py" test -x "$PYTHON"
    gpuset-sim "$1" "$PYTHON" -c "
import ctypes, os, signal
from pynvml import *
from cuda_client import *

def change(*settings):
    subprocess.check_call(['gpuset-sim', '--set', *settings])

def gpu(index):
    return nvmlDeviceGetHandleByIndex(index)

def memory(handle):
    return nvmlDeviceGetMemoryInfo(handle, nvmlMemory_v2)

def processes(handle):
    return {p.pid: p.usedGpuMemory for p in nvmlDeviceGetComputeRunningProcesses(handle)}

def refusal(function, *arguments):
    try:
        function(*arguments)
    except NVMLError as error:
        return error.value
    return 0

def same(got, expected):
    assert got == expected, f'{got!r} is not {expected!r}'

exec(sys.argv[1])" "$(cat)" </dev/null
}
