# shellcheck shell=bash
# Source this file to put espnet-avsr and its Python on PATH.
AVSR_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
export AVSR_ROOT
export PATH="$AVSR_ROOT/.venv/bin:$PATH"
export PYTHONUTF8=1
