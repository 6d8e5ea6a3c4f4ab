# shellcheck shell=bash
# Finds or makes a Python environment with PyTorch. Source common.sh first.
#
#   BSVD_PYTHON   the Python to use. The default is python3 if that has PyTorch, and otherwise an
#                 environment of our own, which every clone shares.

cached_env=${cache:?}/env

# The frameworks and file readers whose tests skip without them.
# shellcheck disable=SC2034
optional_packages=(jax dask distributed array-api-strict ml-dtypes matplotlib pypcd4 trimesh)

has_module() {
    "$1" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$2" \
        2>/dev/null
}

# Without a GPU, conda-forge's CPU build of PyTorch will do, and is far smaller than PyPI's.
create_with_conda() {
    local tool
    have_gpu && return 1
    for tool in micromamba mamba conda; do
        have "$tool" || continue
        say "Creating a Python environment with $tool and conda-forge's CPU PyTorch in $cached_env"
        "$tool" create --yes --quiet --prefix "$cached_env" --override-channels \
            --channel conda-forge python=3.12 'pytorch=*=cpu_generic*' numpy pip >&2 && return 0
        say "$tool failed"
    done
    return 1
}

create_with_venv() {
    need_packages python3-venv
    say "Creating a Python environment in $cached_env"
    python3 -m venv --clear "$cached_env" || fail "python3 could not create $cached_env"
}

# Sets `python` to an interpreter that has PyTorch, NumPy and the named packages.
need_python() {
    if [[ -n ${BSVD_PYTHON:-} ]]; then
        python=$(command -v "$BSVD_PYTHON") || fail "BSVD_PYTHON names no program: $BSVD_PYTHON"
        python=$(realpath --no-symlinks "$python")
    elif has_module python3 torch; then
        python=$(command -v python3)
    else
        python=$cached_env/bin/python
        has_module "$python" pip || create_with_conda || create_with_venv
    fi
    say "Using $python"

    local package module missing=()
    for package in torch numpy "$@"; do
        module=${package#pytest-}
        has_module "$python" "${module//-/_}" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing there with pip: ${missing[*]}"
    if [[ ${missing[0]} == torch ]]; then
        say "PyPI's PyTorch brings CUDA libraries: about 3 GB to download, and 6 GB on disk." \
            "To use a PyTorch that you have, set BSVD_PYTHON to its Python."
    fi
    "$python" -m pip install "${missing[@]}" >&2 ||
        fail "pip failed. Install these for $python, then run this again: ${missing[*]}"
}
