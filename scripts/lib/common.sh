# shellcheck shell=bash
# Messages, Debian packages and the CMake build, for the scripts in the folder above.
#
#   BSVD_BUILD_DIR               where to build; the default is build/ in the clone
#   BSVD_CUDA, BSVD_WERROR       set the CMake options of the same names
#   CMAKE_BUILD_PARALLEL_LEVEL   how many jobs to run at once; the default is one for each core

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$(realpath -m "${BSVD_BUILD_DIR:-$root/build}")
# shellcheck disable=SC2034
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bsvd
[[ -z ${BSVD_DATA:-} ]] || BSVD_DATA=$(realpath "$BSVD_DATA")
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# shellcheck disable=SC2034
asan_flags='-fsanitize=address,undefined -fno-sanitize-recover=all'

say() { printf '==> %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

have_gpu() { have nvidia-smi && [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]; }

if ! have nvcc && [[ -x /usr/local/cuda/bin/nvcc ]]; then
    PATH=$PATH:/usr/local/cuda/bin
fi

# Whether this machine has what a Debian package provides, from whatever source.
provided() {
    case $1 in
    build-essential) have "${CC:-cc}" && have make && have "${CXX:-c++}" ;;
    check) pkg-config --exists check ;;
    gcc-aarch64-linux-gnu) have aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) [[ -e /usr/aarch64-linux-gnu/include/stdio.h ]] ;;
    libassimp-dev) pkg-config --exists assimp ;;
    libeigen3-dev) pkg-config --exists eigen3 ;;
    libjansson-dev) pkg-config --exists jansson ;;
    liblapacke-dev) pkg-config --exists lapacke ;;
    libopenblas-dev) pkg-config --exists openblas ;;
    python3-venv) python3 -c 'import ensurepip, venv' ;;
    qemu-user) have qemu-aarch64 ;;
    *) have "$1" ;;
    esac 2>/dev/null
}

install_missing() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        provided "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    local advice="Install these Debian packages or their equivalents, then run this again:"
    have apt-get || fail "This machine has no apt-get. $advice ${missing[*]}"
    if ((EUID != 0)); then
        have sudo || fail "You are not root, and there is no sudo. $advice ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    say "Installing Debian packages with apt-get, as root: ${missing[*]}"
    "${apt[@]}" update >&2 || say "The package lists could not be updated; trying the old ones"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
        fail "The installation failed. $advice ${missing[*]}"
}

# Installs those of the named Debian packages that are missing. Scripts that run at once take turns.
need_packages() { flock 9 && install_missing "$@"; } 9<"$root/scripts/lib/common.sh"

# Installs what builds the library and bsvd-accuracy, and the named packages too.
need_build_tools() {
    need_packages build-essential cmake pkg-config libjansson-dev liblapacke-dev libopenblas-dev "$@"
}

# Configures the build with the given CMake arguments.
configure() {
    if have_gpu && ! have nvcc; then
        say "This machine has a GPU but no nvcc. Install the CUDA toolkit to build for the GPU."
    fi
    cmake -S "$root" -B "$build" "$@" \
        ${BSVD_CUDA:+"-DBSVD_CUDA=$BSVD_CUDA"} ${BSVD_WERROR:+"-DBSVD_WERROR=$BSVD_WERROR"} \
        -DCMAKE_DISABLE_FIND_PACKAGE_Eigen3="${BSVD_SKIP_EIGEN:-OFF}" --no-warn-unused-cli >&2
}

# Builds one CMake target.
compile() {
    say "Building in $build"
    cmake --build "$build" --target "$1" >&2
}

# Runs the build's tests, with more arguments for ctest, which does not show why any skipped.
run_c_tests() {
    ctest --test-dir "$build" --parallel "$CMAKE_BUILD_PARALLEL_LEVEL" --output-on-failure \
        --no-tests=error --timeout 1200 "$@" || return
    sed -n '/^SKIPPED/p' "$build/Testing/Temporary/LastTest.log" | sort -u
}
