"""The manual's C, CMake and shell snippets run, and its links lead somewhere.

They use the build in $BSVD_BUILD_DIR, or else in build/.
"""

import ctypes
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from support import BUILD, ROOT, gaussian, run_child, snippets_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
HEADERS = f"-I{ROOT}/include -I{BUILD}/include"

# These build the library, for minutes. They are left to scripts/test and scripts/test-packages.
BUILDS_IT = re.compile(r"cmake -B|scripts/|(BSVD_\w+=\w+ )?pip ")


def pages_with(language):
    return [pytest.param(x, id=x.name) for x in PAGES if snippets_of(x, language)]


def run(command, folder):
    path = os.pathsep.join(
        [str(Path(sys.executable).parent), str(BUILD / "bin"), os.environ["PATH"]]
    )
    child = run_child("bash", "-exc", command, cwd=folder, HOME=str(folder), PATH=path)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def need_built(name):
    if not (BUILD / name).exists():
        pytest.skip(f"{BUILD / name} is not built")


def compile_c(snippet, folder, options):
    need_built("lib/libbsvd.so")
    (folder / "snippet.c").write_text(snippet)
    library = f"{HEADERS} -L{BUILD}/lib -Wl,-rpath,{BUILD}/lib -lbsvd -lm"
    run(f"cc -std=c11 -Wall -Wextra -Wpedantic -Werror snippet.c {library} {options}", folder)


def test_every_snippet_is_of_a_tested_kind():
    """Python's are run by test_docs.py, test_array_docs.py and test_jax.py."""
    kinds = {x for page in PAGES for x in re.findall(r"^```(.+)", page.read_text(), re.M)}
    assert kinds == {"c", "cmake", "cuda", "python", "sh"}
    assert {x.name for x in PAGES if snippets_of(x)} == {
        *("README.md", "inline.md", "python.md", "pytorch.md", "jax.md"),
        *("other-arrays.md", "migrating.md", "distributed.md", "symmetric.md", "sets.md"),
    }


@pytest.mark.parametrize("page", [x for x in pages_with("c") if x.id != "migrating.md"])
def test_c_programs_print_what_they_say(page, tmp_path):
    for snippet in snippets_of(page, "c"):
        compile_c(snippet, tmp_path, "-o program")
        assert run("./program", tmp_path).splitlines() == re.findall(r"prints (.*) \*/", snippet)


def test_the_kernel_compiles(tmp_path):
    need_built("include/bsvd")
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    (tmp_path / "snippet.cu").write_text(*snippets_of("README.md", "cuda"))
    run(f"nvcc -std=c++17 -Werror all-warnings {HEADERS} -ptx snippet.cu", tmp_path)


def test_the_replacement_for_cusolver(tmp_path):
    (snippet,) = snippets_of("docs/migrating.md", "c")
    compile_c(snippet, tmp_path, "-shared -fPIC -o snippet.so")
    a = gaussian(2, 5, 3, dtype=np.float32)
    by_columns = [
        a.swapaxes(1, 2).copy(),
        *(np.zeros(x, np.float32) for x in [(2, 3), (2, 5, 5), (2, 3, 3)]),
    ]
    info = np.ones(2, np.int32)
    pointers = [x.ctypes for x in [*by_columns, info]]
    assert ctypes.CDLL(tmp_path / "snippet.so").svd_batched(None, 5, 3, *pointers, 2) == 0
    _, s, u_transposed, v_transposed = by_columns
    assert np.allclose(
        (u_transposed[:, :3].swapaxes(1, 2) * s[:, None]) @ v_transposed, a, atol=1e-5
    )
    assert not info.any()


@pytest.mark.parametrize("snippet", snippets_of("docs/install.md", "cmake"))
def test_cmake_snippets(snippet, tmp_path):
    """tests/install builds such projects. Here they are only configured."""
    need_built("cmake_install.cmake")
    (tmp_path / "bsvd").symlink_to(ROOT)
    start = "cmake_minimum_required(VERSION 3.24)\nproject(app C)\n"
    program = "add_executable(app bsvd/examples/first_svd.c)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + program + snippet)
    run(f"cmake --install {BUILD} --prefix ~/.local", tmp_path)
    run("cmake -B out -DCMAKE_PREFIX_PATH=~/.local -DBSVD_CUDA=OFF", tmp_path)


def shortened(command):
    """The same command with little to measure, on a device that is here."""
    if os.environ.get("BSVD_REQUIRE_GPU") != "1":
        command = command.replace("--device cuda", "--device cpu")
    command = command.replace("cpu:avx2", "cpu")
    command = re.sub(r"(\d+)-\d\d+", r"\1-\1", command)  # a long range of sizes, as in 1-64x1-64
    if "bsvd-accuracy" in command:
        return command + ("" if re.search("--count|npy", command) else " --count 2")
    if not re.search(r"bsvd-speed|speed\.py", command) or "--from" in command:
        return command
    narrower = "" if re.search("--section|--shape|npy", command) else " --shape 2-3xsame"
    return f"{command}{narrower} --time 1 --memory 1"


@pytest.fixture
def clone(tmp_path):
    """A folder like a built clone, with the files that the manual's commands name."""
    for name, place in {
        "build": BUILD,
        "bench": ROOT / "bench",
        "examples": ROOT / "examples",
    }.items():
        (tmp_path / name).symlink_to(place)
    np.save(tmp_path / "a.npy", gaussian(5, 3, 3))
    np.save(tmp_path / "b.npy", gaussian(2, 4, 9, 3, dtype=np.float32))
    points = gaussian(60, 3)
    fields = "".join(f"property float {x}\n" for x in "xyz")
    ply = f"ply\nformat ascii 1.0\nelement vertex 60\n{fields}end_header"
    pcd = (
        "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 60\nHEIGHT 1\n"
        "VIEWPOINT 0 0 0 1 0 0 0\nPOINTS 60\nDATA ascii"
    )
    for shift, name in enumerate(["scan.ply", "from.ply", "to.ply", "scan.pcd"]):
        header = ply if name.endswith("ply") else pcd
        np.savetxt(tmp_path / name, points + shift, "%.6f", header=header, comments="")
    spike = "v 0 0 0\nv 1 0 0\nv 0 0 1\nv 0 9 0\nf 1 2 3\nf 1 4 2\nf 2 4 3\nf 3 4 1\n"
    (tmp_path / "spot.obj").write_text(spike)
    return tmp_path


NEEDS = {
    "install.md": ["cmake_install.cmake"],
    "examples.md": ["bin/register", "trimesh", "pypcd4", "matplotlib"],
    "bsvd-accuracy.md": ["bin/bsvd-accuracy"],
    "bsvd-speed.md": ["bin/bsvd-speed", "matplotlib"],
    "performance.md": ["bin/bsvd-speed"],
}


@pytest.mark.parametrize("page", [x for x in pages_with("sh") if x.id != "README.md"])
@pytest.mark.slow
def test_commands(page, clone):
    if page.name == "install.md" and not shutil.which("pkg-config"):
        pytest.skip("pkg-config is not installed")
    for need in NEEDS[page.name]:
        (pytest.importorskip if need.isalnum() else need_built)(need)
    lines = [re.sub(r" +# .*", "", x) for x in "".join(snippets_of(page, "sh")).splitlines()]
    assert run("\n".join(shortened(x) for x in lines if not BUILDS_IT.match(x)), clone)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
