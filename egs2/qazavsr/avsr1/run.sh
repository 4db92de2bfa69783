#!/usr/bin/env bash
# The paper's data settings, for QazAVSR or a corpus laid out like it: ./run.sh --corpus DIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

exec "$here/../../../run.sh" \
    --data_script "$here/local/data.sh" \
    --corpus_layout speakers \
    --lang kk \
    --split speaker \
    --roi_size 224 \
    --sync true \
    --max_wav_duration 8 \
    --token_type char \
    --nbpe 2000 \
    --asr_config "$here/conf/train_avsr.yaml" \
    "$@"
