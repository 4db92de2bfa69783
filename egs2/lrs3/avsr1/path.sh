# shellcheck shell=bash
# Source this file to put espnet-avsr and its Python on PATH.
# shellcheck source=path.sh
. "$(dirname "${BASH_SOURCE[0]:-$0}")/../../../path.sh"
