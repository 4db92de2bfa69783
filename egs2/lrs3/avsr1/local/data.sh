#!/usr/bin/env bash
# Stage 1 of this recipe; by itself: local/data.sh --corpus DIR. To filter or add data, add commands at the end.
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"

"$AVSR_ROOT/local/data.sh" --corpus_layout=lrs3 --lang=en "$@"
