#!/usr/bin/env bash
# The paper's model on LRS3 as it is distributed: ./run.sh --corpus DIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

exec "$here/../../../run.sh" \
    --data_script "$here/local/data.sh" \
    --corpus_layout lrs3 \
    --lang en \
    --token_type char \
    --nbpe 1000 \
    --bpemode unigram \
    --asr_config "$here/conf/train_avsr.yaml" \
    "$@"
