#!/usr/bin/env bash
# Sets up, then runs lint, types and tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh --test
. ./path.sh
ruff check .
ruff format --check .
shellcheck -x run.sh path.sh local/*.sh tools/*.sh egs2/*/*/*.sh egs2/*/*/local/*.sh .ci/run
tools/.bootstrap/biome/node_modules/.bin/biome check --error-on-warnings espnet_avsr/templates test
lint-imports
mypy
python -m compileall -q espnet_avsr # many tests start the command, and Python may be set not to keep its bytecode
OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist worksteal "$@"
