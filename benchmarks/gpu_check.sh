#!/usr/bin/env bash
# Builds shatterlab for this machine's GPU, then tests, sanitizes and times it, with no network.
#
#   benchmarks/gpu_check.sh OUTDIR [STEP...]      steps: tests memcheck racecheck benchmarks
#
# Needs nvcc, compute-sanitizer, and a Python with the build requirements, the dependencies and the
# `test` and `benchmark` extras. Every step runs even if one before it failed, and the time limits
# add up to under eight minutes. OUTDIR gets a log for each step, and summary.txt.
set -u
[ $# -ge 1 ] || { echo "usage: $0 OUTDIR [STEP...]" >&2; exit 2; }
mkdir -p "$1" && out=$(realpath "$1") || exit 2
shift
cd "$(dirname "$0")/.." || exit 2
steps=" build ${*:-tests memcheck racecheck benchmarks} "
python=${PYTHON:-python3}
site=$PWD/build/gpu-check/site
export PYTHONPATH=$site PYTHONUNBUFFERED=1 SHATTERLAB_REQUIRE_GPU=1
export CUDAARCHS=${CUDAARCHS:-native}
failed=0

# step NAME SECONDS COMMAND...
step() {
  local name=$1 limit=$2 start=$SECONDS verdict=passed
  shift 2
  [[ $steps == *" $name "* ]] || return 0
  timeout --kill-after=2 "$limit" "$@" >>"$out/$name.log" 2>&1 || { verdict="FAILED ($?)"; failed=1; }
  echo "$name: $verdict in $((SECONDS - start)) s" | tee -a "$out/summary.txt"
}

rm -rf "$site" "$out"/{build,tests,memcheck,racecheck,benchmarks}.log
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>&1 | tee "$out/summary.txt"

step build 100 "$python" -m pip install --no-index --no-build-isolation --no-deps --target "$site" \
  -C build-dir=build/gpu-check/cmake -C cmake.define.SHATTERLAB_CUDA=ON .
step build 10 "$python" -m shatterlab doctor
step tests 85 "$python" -m pytest -q -m gpu -n 4 --durations=5
for tool in memcheck racecheck; do
  step "$tool" 40 compute-sanitizer --tool "$tool" --error-exitcode 1 \
    "$python" benchmarks/every_kernel.py
done
step benchmarks 125 "$python" benchmarks/training.py --device cuda --seconds 0.3 \
  --chart "$out/training.png"
step benchmarks 35 "$python" benchmarks/regions.py --device cuda
step benchmarks 20 "$python" benchmarks/skipping.py --device cuda
exit $failed
