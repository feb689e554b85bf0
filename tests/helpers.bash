# Loaded by every bats file. GPUSET_BUILD chooses the build under test.
# shellcheck disable=SC2154 # bats sets output and stderr
bats_require_minimum_version 1.5.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/tools.bash
. "$ROOT/scripts/tools.bash"
BUILD=${GPUSET_BUILD:-$ROOT/build}
PATH=$BUILD/bin:$BUILD/tests/programs:$PATH
unset CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER GPUSET_LEASE GPUSET_WAIT NO_COLOR "${!SLURM_@}"
# No test expects this status, so none can mistake a sanitizer's report for a refusal.
# GCC 12's leak checker misreads the thread-local data of a loaded library, and crashes on it.
export ASAN_OPTIONS=exitcode=99:intercept_tls_get_addr=0 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

assert_equal() {
    [[ $1 == "$2" ]] || fail "expected: $2" "     got: $1"
}

assert_has() {
    [[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"
}

assert_lacks() {
    [[ $1 != *"$2"* ]] || fail "did not expect: $2" "in: $1"
}

# eventually COMMAND...: waits for a state that has no event of its own to wait on.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-60}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never came true: $*" || return
        sleep 0.02
    done
}

# need WHAT COMMAND...: skips the test unless COMMAND succeeds. In CI it fails instead.
need() {
    local what=$1
    shift
    "$@" &>/dev/null && return
    [[ -z ${CI:-} ]] || fail "needs $what" || return
    skip "needs $what"
}

need_root() {
    need root test "$EUID" = 0
}

# as_user UID COMMAND...: the user needs no account.
as_user() {
    local uid=$1
    shift
    setpriv --reuid "$uid" --regid "$uid" --clear-groups "$@"
}

# Run as root, NVIDIA's cuInit would create device files.
unprivileged() {
    if ((EUID == 0)); then as_user 61234 "$@"; else "$@"; fi
}

# public_scratch: makes $PUBLIC, a folder that every user can use, and puts a copy of the build
# in it and first on PATH, since the checkout may be private. The caller removes it.
public_scratch() {
    PUBLIC=$(mktemp -d /tmp/gpuset-test.XXXXXX)
    cp -RP "$BUILD/bin" "$BUILD/lib" "$PUBLIC/"
    [[ ! -d $BUILD/tests/programs ]] || cp "$BUILD"/tests/programs/* "$PUBLIC/bin/"
    chmod -R a+rX "$PUBLIC"
    chmod 1777 "$PUBLIC"
    PATH=$PUBLIC/bin:$PATH
}
