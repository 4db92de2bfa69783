#!/usr/bin/env bash
# The recipe. Sets up on first use; ./run.sh --help lists the options.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)

"$root/tools/install.sh"
# shellcheck source=path.sh
. "$root/path.sh"
exec espnet-avsr run --data_script "$root/local/data.sh" "$@"
