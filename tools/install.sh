#!/usr/bin/env bash
# Sets up .venv from tools/requirements.lock, and the system packages. Does nothing when all is there.
# With --test it adds what the tests need. PYTHON names the interpreter to use.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=$root/.venv
bootstrap=$root/tools/.bootstrap

say() { echo "set-up: $*" >&2; }
fail() { echo "error: $*" >&2; exit 2; }
has() { command -v "$1" >/dev/null; }
can_apt() { has apt-get && { [ "$(id -u)" = 0 ] || sudo -n true 2>/dev/null; }; }

apt_install() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive) log
    [ "$(id -u)" = 0 ] || as_root=(sudo -n "${as_root[@]}")
    say "installing $* with apt-get"
    log=$("${as_root[@]}" apt-get update -qq 2>&1; "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" 2>&1) ||
        fail "apt-get could not install $* (${log##*$'\n'})"
}

# The recipe can do without these where it has a corpus and can download the landmark model; where it cannot, it
# names the command. The tests need them all.
install_system_packages() {
    local missing=()
    has espeak-ng || missing+=(espeak-ng)
    [ -n "${AVSR_LANDMARKS:-}" ] || [ -f /usr/share/dlib/shape_predictor_68_face_landmarks.dat ] || missing+=(libdlib-data)
    if $1; then
        has sctk || has sclite || missing+=(sctk)
        has shellcheck || missing+=(shellcheck)
        has chromium || has chromium-browser || has google-chrome || missing+=(chromium)
    fi
    if [ ${#missing[@]} -eq 0 ]; then
        return
    elif can_apt; then
        apt_install "${missing[@]}"
    elif $1; then
        fail "the tests need ${missing[*]}: run 'sudo apt-get install ${missing[*]}', or your system's equivalent"
    fi
}

# A candidate is run, because a pyenv shim is on PATH whether it works or not.
find_python() {
    local candidate
    for candidate in ${PYTHON:+"$PYTHON"} python3.12 python3.13 python3 \
        "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[23]*/bin/python "$bootstrap/python/bin/python"; do
        "$candidate" -c 'import sys; assert (3, 12) <= sys.version_info < (3, 14); print(sys.executable)' 2>/dev/null && return
    done
    return 1
}

install_uv() {
    uv=$(command -v uv) && "$uv" --version >/dev/null 2>&1 && return
    uv=$bootstrap/uv/bin/uv
    [ ! -x "$uv" ] || return 0
    local any_python
    any_python=$(find_python || echo python3)
    if ! "$any_python" -m venv --clear "$bootstrap/uv" >/dev/null 2>&1; then
        can_apt || fail "Python's venv module is missing: run 'sudo apt-get install python3-venv', or 'brew install uv' on macOS"
        apt_install python3-venv ca-certificates
        /usr/bin/python3 -m venv --clear "$bootstrap/uv"
    fi
    "$bootstrap/uv/bin/python" -m pip install --quiet --quiet --disable-pip-version-check uv ||
        fail "pip could not install uv: check the network"
}

install_python() {
    local conda
    say "ESPnet needs Python 3.12 or 3.13; installing 3.12"
    for conda in micromamba mamba conda; do
        if has $conda && $conda create --quiet --yes --prefix "$bootstrap/python" --override-channels -c conda-forge python=3.12 >&2; then
            find_python
            return
        fi
    done
    "$uv" python install --quiet --no-bin 3.12 >&2 && "$uv" python find --managed-python 3.12
}

install_packages() {
    local python
    install_uv
    if ! "$venv/bin/python" -c '' 2>/dev/null; then
        python=$(find_python || install_python) ||
            fail "no Python 3.12 or 3.13 could be found or installed: run 'conda create -n avsr -c conda-forge python=3.12', and set PYTHON to it"
        "$uv" venv --quiet --clear --python "$python" "$venv"
    fi
    say "installing the Python packages into .venv (about 6 GB)"
    # The lock file is a constraint, so that packages for another system, such as CUDA's, are not asked for.
    (cd "$root" && "$uv" pip install --quiet --compile-bytecode --python .venv --constraints tools/requirements.lock --editable '.[test]') ||
        fail "the Python packages could not be installed: see above"
}

for_tests=false
[ "${1:-}" != --test ] || for_tests=true
if has flock && [ -w "$root/tools" ]; then
    exec 9>"$root/tools/.install.lock"
    flock 9
fi
install_system_packages $for_tests
wanted="$root $(cat "$root/setup.cfg" "$root/tools/requirements.lock" | cksum)"
if [ "$(cat "$venv/.installed" 2>/dev/null)" != "$wanted" ] || [ ! -x "$venv/bin/python" ]; then
    install_packages
    echo "$wanted" >"$venv/.installed"
fi
