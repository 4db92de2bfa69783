#!/usr/bin/env bash
# Builds KenLM's lmplz and build_binary into the folder $1. Stage 9 runs it when they are not on PATH.
set -euo pipefail
bin=${1:?usage: install_kenlm.sh FOLDER}
release=kenlm-0.3.0
sha256=c4628bb9fb63c8a6f9240035b8b037385cfc404cb72e933cf48878291edac1e8
packages=(cmake g++ make libboost-{program-options,system,thread,test}-dev zlib1g-dev)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
log=$scratch/log
fail() { echo "error: $* ($(grep -i -m1 -E 'error|not found' "$log" || true))" >&2; exit 2; }
configure() { cmake -S "$scratch/$release" -B "$scratch/build" -DENABLE_INTERPOLATE=OFF -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"; }

echo "set-up: building KenLM's tools, once" >&2
{
    "${PYTHON:-python3}" -m venv "$scratch/venv" &&
        "$scratch/venv/bin/pip" download --no-deps --no-binary kenlm --dest "$scratch" "${release/-/==}"
} >"$log" 2>&1 || fail "KenLM's source could not be fetched"
found=$("$scratch/venv/bin/python" -c 'import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())' <"$scratch/$release.tar.gz")
[ "$found" = $sha256 ] || fail "KenLM's source has the wrong checksum"
tar -xzf "$scratch/$release.tar.gz" -C "$scratch"

if ! configure >"$log" 2>&1; then
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo -n "${as_root[@]}")
    rm -rf "$scratch/build"
    {
        "${as_root[@]}" apt-get update -qq || true
        "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${packages[@]}" && configure
    } >"$log" 2>&1 || fail "KenLM needs a compiler and Boost: run 'sudo apt-get install ${packages[*]}', or your system's equivalent"
fi
cmake --build "$scratch/build" --parallel "$(getconf _NPROCESSORS_ONLN)" --target lmplz build_binary >"$log" 2>&1 ||
    fail "KenLM did not compile"
mkdir -p "$bin"
for tool in build_binary lmplz; do
    cp "$scratch/build/bin/$tool" "$bin/.$tool.$$"
    mv "$bin/.$tool.$$" "$bin/$tool"
done
