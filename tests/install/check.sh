#!/usr/bin/env bash
# Uses bsvd as its users do, from a folder outside the checkout.
#
#   check.sh CHECK BUILD    CHECK is a function below; BUILD has a finished build
set -euo pipefail
export LC_ALL=C
here=$(cd "$(dirname "$0")" && pwd)
build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$here/consumer" "$work"
cd "$work"

fail() {
    printf 'FAILED: %s\n' "$*" >&2
    exit 1
}

expect_equal() { [[ $2 == "$3" ]] || fail "$1 is \"$2\"; expected \"$3\""; }

# The installed tree is moved, as a package manager would move it.
install_bsvd() {
    cmake --install "$build" --prefix "$work/staged"
    mv staged prefix
    libraries=$(dirname "$(find "$work/prefix" -name libbsvd.a)")
}

# The C program must print what it does when linked with BUILD's library.
expect_programs_work() {
    local bits program printed
    bits=$("$build/bin/bsvd-consumer")
    [[ $bits == $'9.5255 0.5143\nstatuses 0 1, bits '* ]] || fail "bsvd-consumer printed $bits"
    for program in "$1"/c_bsvd{,_static}; do
        printed=$("$program")
        expect_equal "$program" "$printed" "$bits"
    done
    for program in "$1"/cpp_bsvd{,_static}; do
        printed=$("$program")
        expect_equal "$program" "$printed" "9.5255 0.5143, subnormals kept"
    done
    expect_equal headers_alone "$("$1/headers_alone")" "-3.0000 3.0000"
    [[ $(readelf -d "$1"/c*_static "$1/headers_alone") != *libbsvd* ]] ||
        fail "a static or inline program needs libbsvd.so"
}

build_consumer() {
    cmake -S consumer -B out "$@"
    cmake --build out
    expect_programs_work out
}

symbols() {
    install_bsvd
    local dynamic
    dynamic=$(readelf -d "$libraries/libbsvd.so")
    expect_equal "the soname" "$(sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p' <<<"$dynamic")" libbsvd.so.0
    expect_equal "what it needs beside the C runtime" \
        "$(grep -E 'NEEDED|RUNPATH' <<<"$dynamic" | grep -Ev '\[(lib(c|m|dl|rt|pthread)\.so|ld-)')" ""
    nm -D --defined-only --format=just-symbols "$libraries/libbsvd.so" | sort |
        diff "$here/exports.txt" - || fail "the exported symbols are not those of exports.txt"
    expect_equal "the static library's foreign symbols" \
        "$(nm -gC --defined-only "$libraries/libbsvd.a" | grep ' [A-UX-Z] ' |
            grep -Ev ' (__device_stub__ZN8)?bsvd_')" ""
}

find_package() {
    install_bsvd
    build_consumer -DHOW=find_package -DCMAKE_PREFIX_PATH="$work/prefix"
}

pkg_config() {
    install_bsvd
    export PKG_CONFIG_PATH=$libraries/pkgconfig LD_LIBRARY_PATH=$libraries
    local shared static source compiler
    read -ra shared <<<"$(pkg-config --cflags --libs bsvd)"
    read -ra static <<<"$(pkg-config --cflags --libs --static bsvd | sed s/-lbsvd/-l:libbsvd.a/)"
    mkdir out
    for source in c cpp; do
        compiler=$([[ $source == c ]] && echo "${CC:-cc}" || echo "${CXX:-c++}")
        $compiler "consumer/main.$source" "${shared[@]}" -o "out/${source}_bsvd"
        $compiler "consumer/main.$source" "${static[@]}" -o "out/${source}_bsvd_static"
    done
    read -ra shared <<<"$(pkg-config --cflags --libs bsvd-headers)"
    "${CC:-cc}" consumer/inline.c "${shared[@]}" -o out/headers_alone
    expect_programs_work out
}

# To be quick it leaves out SIMD, and CUDA unless EMBED_CUDA is ON.
embed() {
    build_consumer -DBSVD_SOURCE="$here/../.." -DBSVD_CUDA="${EMBED_CUDA:-OFF}" -DBSVD_SIMD=OFF "$@"
    [[ $(ctest --test-dir out -N) == *"Total Tests: 0"* ]] || fail "bsvd brought its tests"
    expect_equal "the programs that bsvd brought" \
        "$(find out -type f '(' -name first_svd -o -name bsvd-tests -o -name bsvd-speed ')')" ""
    cmake --install out --prefix "$work/prefix"
    [[ ! -e prefix ]] || fail "bsvd installed itself unasked"
}

add_subdirectory() {
    embed -DHOW=add_subdirectory -DCMAKE_BUILD_TYPE=Debug -DCMAKE_UNITY_BUILD=ON
}

# Configures a project that enables CUDA after bsvd, on a machine with these GPUs.
expect_architectures() {
    mkdir -p bin
    printf '#!/bin/sh\nprintf "%s"\n' "$1" >bin/nvidia-smi
    chmod +x bin/nvidia-smi
    PATH=$work/bin:$PATH CUDAARCHS='' cmake -S . -B out -UCMAKE_CUDA_ARCHITECTURES "${@:3}"
    expect_equal "the build for $1" \
        "$(sed -n 's/.*BSVD_CUDA_ARCHITECTURES=[\\"]*\([0-9 ]*\).*/\1/p' out/compile_commands.json)" "$2"
}

choice_of_gpus() {
    touch app.cu
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.24)
project(app C)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_subdirectory("$here/../.." bsvd)
add_executable(inline consumer/inline.c)
target_link_libraries(inline PRIVATE bsvd::headers)
if(CMAKE_CUDA_ARCHITECTURES)
  enable_language(CUDA)
  add_library(app app.cu)
endif()
END
    expect_architectures '9.0\n8.6\n9.0\n6.1\n' "86 90"
    expect_architectures '' 90
    expect_architectures '6.1\n' ""
    expect_architectures '8.6\n' "80 90" "-DCMAKE_CUDA_ARCHITECTURES=80-real;90"
    [[ $(uname -m) != x86_64 ]] || expect_architectures '6.1\n' "75 80 90 100 120" -DBSVD_ALL_GPUS=ON
}

# Without inlining it compiles in a fraction of the time.
fetch_content_with_fast_math() {
    embed -DHOW=FetchContent \
        "-DCMAKE_C_FLAGS=-Ofast -ffast-math -ffp-contract=fast -march=native -fno-inline"
}

"$1"
