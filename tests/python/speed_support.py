"""Fixtures that run bench/speed.py and bsvd-speed."""

import importlib
import json
import sys

import pytest

from support import BUILD, ROOT

BRIEF = ["--time", "1", "--memory", "1"]
NUMPY = ["--device", "cpu", "--framework", "numpy"]
TORCH = ["--device", "cpu", "--framework", "torch"]


@pytest.fixture
def speed(monkeypatch, capsys):
    """Runs the script, and gives its exit code, stdout and stderr."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    main = importlib.import_module("speed").main

    def run(*arguments):
        brief = [] if "--from" in arguments else BRIEF
        try:
            code = main([*brief, *map(str, arguments)])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def part(speed):
    """Imports a module of the script."""
    return lambda name: importlib.import_module(f"pyspeed.{name}")


def c_program():
    program = BUILD / "bin/bsvd-speed"
    if not program.exists():
        pytest.skip("bsvd-speed is not built")
    return program


@pytest.fixture(params=["bsvd-speed", "speed.py"])
def command(request):
    """The command line of a short run of either program."""
    if request.param == "bsvd-speed":
        return [c_program(), "--device", "cpu", *BRIEF, "--shape", "2x2"]
    return [sys.executable, ROOT / "bench/speed.py", *NUMPY, *BRIEF, "--shape", "2x2"]


def results_of(printed):
    report = json.loads(printed, parse_constant=lambda x: pytest.fail(f"{x} is not JSON"))
    return [x for case in report["cases"] for x in case["results"]]
