#!/usr/bin/env bash
# wav2vec2 + CTC with a word n-gram, on KSC2 as it is distributed: ./run.sh --corpus DIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

exec "$here/../../../run.sh" \
    --data_script "$here/local/data.sh" \
    --corpus_layout ksc2 \
    --lang kk \
    --max_wav_duration 30 \
    --use_ngram true \
    --ngram_num 4 \
    --asr_config "$here/conf/train_ctc.yaml" \
    "$@"
