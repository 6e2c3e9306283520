#!/usr/bin/env bash
# The checks that need a CUDA card. Needs ACM_LITE_DATA, and the backbones online or in HF_HOME.
#   bash benchmarks/gpu.sh [CHECKOUT]    CHECKOUT is an earlier release to time beside: see release.py
set -euo pipefail
cd "$(dirname "$0")/.."
export ACM_LITE_DEVICE=cuda
runs=$(mktemp -d)
trap 'rm -rf "$runs"' EXIT

# Timings first, while the card is idle.
python -m acm_lite train --dataset shanghaitech-a --minutes 0.3333 --out "$runs/20-seconds"
tail -n 1 "$runs/20-seconds/steps.csv"
if (($#)); then
  # On two cores, as on Colab.
  taskset --cpu-list 0,1 python benchmarks/release.py "$1" --only training --steps 300
fi

jobs=()
start_job() { "$@" & jobs+=($!); }
start_job python -m acm_lite evaluate --model "$runs/20-seconds" --dataset shanghaitech-a
start_job python -m pytest -q tests/test_devices.py -k cuda --numprocesses 4
# Blocking launches make a faulty kernel fail where it is called.
start_job env CUDA_LAUNCH_BLOCKING=1 python -m acm_lite train --model acm-cnn \
  --dataset shanghaitech-a --steps 300 --validation-images 4 --out "$runs/acm-cnn"
for precision in bf16 fp16; do
  start_job env ACM_LITE_PRECISION=$precision python -m papermill --no-progress-bar \
    notebooks/09_training.ipynb "$runs/09-$precision.ipynb" -p model acm-lite \
    -p dataset shanghaitech-a -p device cuda -p steps 200 -p out "$runs/lesson-$precision"
done
for job in "${jobs[@]}"; do wait "$job"; done
cat "$runs"/lesson-*/results.json
