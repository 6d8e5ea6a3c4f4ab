# shellcheck shell=bash
# Debian's cross compiler and qemu-user. Source common.sh first.

sysroot=${cache:?}/aarch64

# Unpacks the libraries that the tests link, and leaves the machine's own packages as they are.
unpack_aarch64_libraries() {
    say "Unpacking Debian's arm64 builds of check, LAPACKE and OpenBLAS in $sysroot"
    local apt=(apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64
        -oDir::State::Lists="$sysroot/lists" -oDir::Cache="$sysroot/lists" -oAPT::Sandbox::User="$(id -un)")
    mkdir -p "$sysroot/lists/partial"
    (
        cd "$sysroot" || exit
        "${apt[@]}" update
        "${apt[@]}" download check libsubunit-dev liblapacke liblapacke-dev libtmglib3 \
            libopenblas0-serial libopenblas-serial-dev libgfortran5
        for package in *.deb; do
            dpkg --extract "$package" .
        done
        touch complete
    )
}

# Sets `arguments` for CMake.
cross_compile_for_aarch64() {
    need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    [[ -e $sysroot/complete ]] || unpack_aarch64_libraries
    local lib=$sysroot/usr/lib/aarch64-linux-gnu
    local path=$lib:$lib/openblas-serial
    # shellcheck disable=SC2034
    arguments=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_INCLUDE_PATH="$sysroot/usr/include"
        -DCMAKE_LIBRARY_PATH="${path//:/;}" -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$path"
        "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-cpu;cortex-a72;-L;/usr/aarch64-linux-gnu;-E;LD_LIBRARY_PATH=$path")
}
