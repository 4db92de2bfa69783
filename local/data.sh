#!/usr/bin/env bash
# Stage 1 of run.sh. It gets --workdir=DIR, --nj=N, --lang=L, --split=S and, if they are set, --corpus=DIR and
# --corpus_layout=L. It must leave data/{train,dev,test}/{wav.scp,video.scp,text,utt2spk} in the work folder.
#
# For a corpus in another layout, replace the command below; to filter or add data, add commands after it.
# Later stages notice whatever changes in those files.
set -euo pipefail

espnet-avsr data "$@"
