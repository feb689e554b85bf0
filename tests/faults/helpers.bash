# Shared by tests/faults*.bats.
# shellcheck source=tests/jobs.bash
. "$(dirname "${BASH_SOURCE[0]}")/../jobs.bash"

setup() {
    need Python test -x "$CONDA_TOOLS/bin/python"
    cd "$BATS_TEST_TMPDIR" || return
    export TMPDIR=$PWD
    PATH=$BUILD/tests:$PATH
}

# survives [OPTIONS OF every_nth.py] ARGUMENT...
survives() {
    local kind runs
    for kind in ${KINDS:-allocation call}; do
        runs=$("$CONDA_TOOLS/bin/python" -S "$ROOT/tests/faults/every_nth.py" "$kind" "$@" 3>&-)
        ((runs > 1)) || fail "no $kind of $* was failed"
    done
}

on_one_sliced_gpu() {
    on '{"name":"NVIDIA A30","memory":{"total":"24G"},"mig_mode":true},{"kind":"slice","profile":"1g.6gb","gpu_instance":3}'
    gpuset-sim --set privileged=true
}
