#!/usr/bin/env bash
# Sets up .venv from tools/requirements.lock, and the system packages. Does nothing when all is there.
# With --test it adds what the tests need. PYTHON names the interpreter to use, and UV_TORCH_BACKEND the build of torch.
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
        has npm || missing+=(npm)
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
python_of_version() {
    "$1" -c 'import sys; assert "%d.%d" % sys.version_info[:2] in sys.argv[1:]; print(sys.executable)' "${@:2}" 2>/dev/null
}

find_python() {
    local version=$1 candidate
    for candidate in "python$version" python3 \
        "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python "$bootstrap/python/bin/python"; do
        python_of_version "$candidate" "$version" && return
    done
    return 1
}

# 3.12 comes first, even if it has to be installed, because flashlight-text has no wheel for 3.13.
choose_python() {
    if [ -n "${PYTHON:-}" ]; then
        python_of_version "$PYTHON" 3.12 3.13 || fail "PYTHON=$PYTHON is not Python 3.12 or 3.13, which ESPnet needs"
    else
        find_python 3.12 || install_python || find_python 3.13 ||
            fail "no Python 3.12 could be found or installed: run 'conda create -n avsr -c conda-forge python=3.12', and set PYTHON to it"
    fi
}

install_uv() {
    uv=$(command -v uv) && "$uv" --version >/dev/null 2>&1 && return
    uv=$bootstrap/uv/bin/uv
    [ ! -x "$uv" ] || return 0
    local any_python
    any_python=$(find_python 3.12 || find_python 3.13 || echo "${PYTHON:-python3}")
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
    say "installing Python 3.12"
    for conda in micromamba mamba conda; do
        if has $conda && $conda create --quiet --yes --prefix "$bootstrap/python" --override-channels -c conda-forge python=3.12 >&2; then
            find_python 3.12
            return
        fi
    done
    "$uv" python install --quiet --no-bin 3.12 >&2 && "$uv" python find --managed-python 3.12
}

# The default index's torch has a plain version, where PyTorch's own builds add such as +cpu. It is kept if it is there.
has_default_torch() {
    local folder
    for folder in "$venv"/lib/*/site-packages/torch-[0-9]*.dist-info; do
        [[ -d $folder && ${folder##*/} != *+* ]] && return
    done
    return 1
}

# Whether PyTorch's own index answers at once, with a build of the locked version that suits this machine.
has_suitable_torch() {
    # A cluster's login node has no GPU, but the nodes that run its jobs may have.
    if has sbatch && ! has nvidia-smi; then
        return 1
    fi
    UV_HTTP_TIMEOUT=5 UV_HTTP_CONNECT_TIMEOUT=5 UV_HTTP_RETRIES=0 "$uv" pip compile - --quiet \
        --no-deps --torch-backend auto --python "$venv" --constraints "$root/tools/requirements.lock" <<<$'torch\ntorchaudio' >/dev/null 2>&1
}

# The lock file is a constraint, so that packages for another system, such as CUDA's, are not asked for.
# The overrides leave out what only Resemblyzer's code needs: we use just its weights, and webrtcvad needs a compiler.
uv_install() {
    (cd "$root" && "$uv" pip install --quiet --compile-bytecode --python .venv --constraints tools/requirements.lock \
        --overrides <(printf '%s; sys_platform == "none"\n' webrtcvad typing) --editable '.[test]' "$@")
}

install_packages() {
    local python
    install_uv
    if ! "$venv/bin/python" -c '' 2>/dev/null; then
        python=$(choose_python)
        "$uv" venv --quiet --clear --python "$python" "$venv"
    fi
    if python_of_version "$venv/bin/python" 3.13 >/dev/null; then
        say "with Python 3.13 there is no word n-gram search, because flashlight-text has no wheel for it"
    fi
    say "installing the Python packages into .venv (up to 7 GB)"
    if [ -z "${UV_TORCH_BACKEND:-}" ] && ! has_default_torch && has_suitable_torch; then
        uv_install --torch-backend auto && return
        say "trying again with the default index's torch"
    fi
    uv_install || fail "the Python packages could not be installed: see above"
}

# Biome lints the caption editor's JavaScript.
install_biome() {
    local version=2.6.12 biome=$bootstrap/biome/node_modules/.bin/biome
    [ "$("$biome" --version 2>/dev/null)" != "Version: $version" ] || return 0
    npm install --silent --no-audit --no-fund --prefix "$bootstrap/biome" "@biomejs/biome@$version" ||
        fail "npm could not install Biome: check the network"
}

for_tests=false
[ "${1:-}" != --test ] || for_tests=true
if has flock && [ -w "$root/tools" ]; then
    exec 9>"$root/tools/.install.lock"
    flock 9
fi
install_system_packages $for_tests
if $for_tests; then
    install_biome
fi
wanted="$root $(cat "$root/setup.cfg" "$root/tools/requirements.lock" | cksum)"
if [ "$(cat "$venv/.installed" 2>/dev/null)" != "$wanted" ] || [ ! -x "$venv/bin/python" ]; then
    install_packages
    echo "$wanted" >"$venv/.installed"
fi
