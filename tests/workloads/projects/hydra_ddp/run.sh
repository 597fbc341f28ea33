#!/usr/bin/env bash
# Arguments are Hydra overrides: ./run.sh output_dir=runs/first optimizer.lr=0.1
set -euo pipefail
cd "$(dirname "$0")"
export PYTHONPATH="$PWD/src:${PYTHONPATH:-}"

echo "Starting on $(uname -n)"
torchrun train.py "$@"
echo "Done"
