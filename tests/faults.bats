#!/usr/bin/env bats
# Every command, with each of its allocations and driver calls failing in turn.
# shellcheck disable=SC2154
load jobs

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

@test "run, hold and release" {
    on_gpus 2
    work neighbour 1G --share 2
    survives run --no-wait --share 2 --timeout 1m --note x true
    survives run --wait 30s --mps true
    OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=2 survives run --no-wait --share 9 --dry-run
    survives hold --no-wait --share 9 --for 0.01
    KINDS=allocation survives --reset "cp $ROOT/tests/data/formats/lease-1 $GPUSET_DIR/lease-bbbbbb &&
        sed -i s/^space=[^/]*/space=$(</proc/sys/kernel/random/boot_id)/ $GPUSET_DIR/lease-bbbbbb" release bbbbbb
    eventually assert_states "shared free" 2>/dev/null
}

@test "each" {
    on_gpus 1
    survives --reset 'rm -f log' each --no-wait --log log --resume --tries 2 --shell 'test {} = a' ::: a 'b c'
}

@test "ls, which, mode and slurm" {
    on_gpus 1
    gpuset-sim --set privileged=true
    KINDS=allocation survives --same ls --json
    work job 1G
    survives ls
    KINDS=allocation survives --same which --json
    survives --reset 'gpuset-sim --set compute_mode=default' mode exclusive -d 0
    gpuset slurm gres >gres.conf
    survives slurm gres --check gres.conf
}

@test "mig, which ends with the old layout or the new" {
    on_one_sliced_gpu
    KINDS=allocation survives --same mig plan --json 2g.12gb
    survives mig ls
    survives --reset 'gpuset mig export | tail -n +7 | xargs >>layouts; gpuset mig apply -d 0 1g.6gb' mig apply -d 0 4g.24gb
    assert_equal "$(sort -u layouts | paste -sd'|')" "1g.6gb: 1|4g.24gb: 1"
    gpuset mig export >saved.yaml
    KINDS=allocation survives --same mig plan -f saved.yaml
}

@test "a slice on demand, which is never left behind" {
    on_one_sliced_gpu
    survives run --mig 2g.12gb true
    eventually eval 'gpuset mig ls >/dev/null; assert_states "partitioned free" 2>/dev/null'
}

@test "mps" {
    on_gpus 1
    survives --reset 'gpuset mps stop 2>&1' mps start -d 0
    gpuset mps start -d 0 3>&-
    survives mps status --json
    survives mps env
    gpuset mps stop
    assert_equal "$(echo gpuset-mps.*)" "gpuset-mps.*"
}

@test "doctor, trace and selftest" {
    on_gpus 1
    hold all
    survives selftest --json
    CUDA_VISIBILE_DEVICES=0 survives doctor
    printf 'import os, torch\ntorch.zeros(1).cuda()\nos.environ["CUDA_VISIBLE_DEVICES"] = "1"\n' >late.py
    printf '#!/bin/bash\n#SBATCH -n2 --gres=gpu:2\nsrun --gres=gpu:1 python a.py\n' >job.sh
    echo "RuntimeError: CUDA error: invalid device ordinal" >job.log
    KINDS=allocation survives --same doctor --slurm-version 23.11 late.py job.sh job.log
    KINDS=allocation survives trace --json -o - sh -c "gpuset which >/dev/null"
}
