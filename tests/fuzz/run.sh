#!/bin/sh
# Builds the fuzzers with clang, and runs each under ASan and UBSan.
#
#   tests/fuzz/run.sh [SECONDS [TARGET...]]
#
# SECONDS is for each of the targets: protobuf, npy, npz and mend. $PYTHON needs onnx, for the
# seeds. $SEED varies the run. What the search finds stays in build/fuzz, and later runs go on from
# there. Once an input that failed is dealt with, keep it in tests/fuzz/findings.
set -eu
cd "$(dirname "$0")/../.."
seconds=${1:-60}
[ $# -gt 1 ] && shift || set -- protobuf npy npz mend
work=build/fuzz
export UBSAN_OPTIONS=print_stacktrace=1

cmake -S tests/fuzz -B $work -DCMAKE_C_COMPILER="${FUZZ_CC:-clang}" >/dev/null
cmake --build $work --parallel "$(getconf _NPROCESSORS_ONLN)" --target "$@" >/dev/null
[ -d $work/seeds ] || "${PYTHON:-python3}" tests/fuzz/seeds.py $work/seeds

for target; do
    mkdir -p "$work/found/$target"
    log=$work/$target.log
    # The entropic schedule would take half of the time.
    if ! "$work/$target" "$work/found/$target" "$work/seeds/$target" -seed="${SEED:-1}" \
        -max_total_time="$seconds" -max_len=16384 -entropic=0 -timeout=20 -rss_limit_mb=2048 \
        -artifact_prefix="$work/$target-" 2>"$log"; then
        tail -n 80 "$log"
        exit 1
    fi
    echo "$target: $(tail -n 1 "$log")"
done
