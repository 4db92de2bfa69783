#!/usr/bin/env bash
# GRID as it is distributed: ./run.sh --corpus DIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

exec "$here/../../../run.sh" \
    --data_script "$here/local/data.sh" \
    --corpus_layout grid \
    --lang en \
    --split utterance \
    --asr_config "$here/conf/train_grid.yaml" \
    "$@"
