"""Compiles the small C libraries that stand in for libbsvd and the CUDA driver."""

import os
import shlex
import subprocess

from support import ROOT


def shared_library(folder, source):
    """The path of a library built in `folder`. The source may include bsvd.h."""
    path = str(folder / "library.so")
    compiler = shlex.split(os.environ.get("CC", "cc"))
    options = ["-shared", "-fPIC", f"-I{ROOT / 'include'}", "-o", path, "-xc", "-"]
    subprocess.run([*compiler, *options], input=source, text=True, check=True)
    return path
