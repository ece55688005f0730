#!/usr/bin/env bash
# Builds for Windows, macOS, Linux on Arm and the browser, and tests what can run on x86-64 Debian.
# It installs what it needs, but for micromamba. `make test-ports` calls it.
set -euo pipefail
cd "$(dirname "$0")/../.."

WINDOWS_ORT=1.24.4
PORTS=$PWD/build-ports
JOBS=${JOBS:-2}
export PATH=$PORTS/tools/bin:$PATH
pip=(python -m pip --quiet --disable-pip-version-check)

step() { printf -- '-- %s (at %d s)\n' "$1" "$SECONDS"; }
quietly() { "$@" >"$PORTS/log" 2>&1 || { cat "$PORTS/log"; return 1; }; }
conda() { [ -d "$1" ] || quietly micromamba create -y --override-channels -c conda-forge -p "$@"; }

step "tools"
mkdir -p "$PORTS"
.ci/apt gcc-mingw-w64-x86-64-win32 wine wine64 qemu-user libc6-arm64-cross emscripten chromium
command -v micromamba >/dev/null || { echo "make test-ports needs micromamba on PATH" >&2 && exit 1; }
conda "$PORTS/tools" zig=0.15.2 actionlint
conda "$PORTS/windows-python" --platform win-64 python=3.11
[ -d "$PORTS/windows-python/Lib/site-packages/onnxruntime" ] ||
    quietly "${pip[@]}" install --no-deps --only-binary :all: --platform win_amd64 --python-version 3.11 \
        --target "$PORTS/windows-python/Lib/site-packages" "onnxruntime==$WINDOWS_ORT"
quietly "${pip[@]}" install --no-compile -r tests/ports/requirements.txt

step "the workflow"
actionlint

step "Windows: the program, the DLL and the wheel"
quietly "${pip[@]}" wheel --no-deps --wheel-dir "$PORTS/windows/wheel" . -C "build-dir=$PORTS/windows" \
    -C "cmake.args=--toolchain=$PWD/cmake/mingw.cmake;-DCMAKE_C_FLAGS_RELEASE=-O1;-DONNXMEND_WERROR=ON"
x86_64-w64-mingw32-gcc -Iinclude tests/ports/fix_all.c "$PORTS/windows/libonnxmend.dll" \
    -o "$PORTS/windows/fix_all.exe"

# make lint has no headers for these.
quietly clang-tidy src/base/windows/*.c -- -std=c11 -Iinclude -Isrc --target=x86_64-w64-mingw32 \
    -isystem /usr/x86_64-w64-mingw32/include -fno-caret-diagnostics

cross() {
    ZIG_TARGET=$2 quietly cmake -S . -B "$PORTS/$1" --toolchain cmake/zig.cmake -DONNXMEND_WERROR=ON \
        "-DCMAKE_C_FLAGS_RELEASE=$3"
    quietly cmake --build "$PORTS/$1" --parallel "$JOBS"
}

step "macOS on Arm"
cross macos aarch64-macos "-O0 -g0 -fno-sanitize=undefined"

# In the plain forms of base/compiler.h, which are those that MSVC gets.
step "Linux on Arm"
cross arm aarch64-linux-gnu "-O0 -g0 -fno-sanitize=undefined -DOM_PLAIN_C -pedantic -Wno-overlength-strings"
zig cc -target aarch64-linux-gnu -Iinclude tests/ports/fix_all.c "$PORTS/arm/libonnxmend.so" \
    -Wl,-rpath,"$PORTS/arm" -o "$PORTS/arm/fix_all"

step "the page"
quietly make web CMAKE_FLAGS=-DONNXMEND_WERROR=ON

# Without a server that stays, each start of Wine takes seconds.
export WINEPREFIX=$PORTS/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=" LC_ALL=C.UTF-8
mkdir -p "$WINEPREFIX"
trap 'wineserver --kill || true' EXIT
wineserver --persistent </dev/null >/dev/null 2>&1 || true
wineboot --init </dev/null >/dev/null 2>&1

pytest=(python -m pytest -q -n "$JOBS")
step "the tests of the ports"
"${pytest[@]}" tests/ports
for system in windows arm; do
    step "the tests of the command line: $system"
    ONNXMEND_SYSTEM=$system ONNXMEND_PROGRAM=tests/ports/onnxmend "${pytest[@]}" \
        tests/test_{cli,destinations,wrong_files,why}.py
done
