"""`python -m bsvd`: describes the installation, and checks the bits that this machine gives."""

import argparse
import sys
from pathlib import Path

from . import _library
from ._check import cases, cpu
from ._check.driver import Driver, NoGPUError
from ._check.gpu import GPU
from ._derivatives.toolkit import Run

_MOST_LISTED = 20


def _say(label: object, text: object) -> None:
    print(f"{label!s:<10}{text}", flush=True)


def _check(label: object, run: Run, expected: dict[str, str]) -> bool:
    found = cases.computed_hashes(run)
    names = found | expected
    wrong = [name for name in names if found.get(name) != expected.get(name)]
    if not wrong:
        _say(label, f"all {len(names)} results have the recorded bits")
        return True
    _say(label, f"FAILED: {len(wrong)} of {len(names)} results differ from the recorded bits")
    for name in wrong[:_MOST_LISTED]:
        _say("", name)
    if len(wrong) > _MOST_LISTED:
        others = dict.fromkeys(name.split()[0] for name in wrong[_MOST_LISTED:])
        _say("", f"and {len(wrong) - _MOST_LISTED} more, of {', '.join(others)}")
    return False


def _check_cpu(expected: dict[str, str]) -> bool:
    default, threads = cpu.defaults()
    available = cpu.instruction_sets()
    names = ", ".join(str(x.name) for x in available)
    _say("CPU", f"runs {names}; calls use {default.name}; threads: {threads}")
    verdicts = [_check(x.name, x.run, expected) for x in available]
    return all(verdicts)


def _check_gpu(driver: Driver, ordinal: int, expected: dict[str, str]) -> bool:
    label = f"GPU {ordinal}"
    try:
        _say(label, driver.describe(ordinal))
        with driver.on(ordinal):
            return _check(label, GPU(driver, ordinal).run, expected)
    except (RuntimeError, ValueError) as error:
        _say(label, f"FAILED: {error}")
        return False


def _check_gpus(expected: dict[str, str]) -> bool:
    architectures = _library.text("bsvd_cuda_architectures")
    if architectures is None:
        _say("CUDA", "not built in, so no GPU can be used")
        return True
    _say("CUDA", f"built in, for the architectures {architectures}")
    try:
        driver = Driver()
    except NoGPUError as reason:
        _say("GPU", f"none: {reason}")
        return True
    except RuntimeError as error:
        _say("GPU", f"FAILED: {error}")
        return False
    verdicts = [_check_gpu(driver, ordinal, expected) for ordinal in range(driver.count)]
    return all(verdicts)


def _check_all() -> bool:
    _say("bsvd", _library.VERSION)
    _say("library", _library.PATH)
    expected = cases.read_hashes(cases.HASHES)
    verdicts = [_check_cpu(expected), _check_gpus(expected)]
    print("OK" if all(verdicts) else "FAILED")
    return all(verdicts)


def main(arguments: list[str] | None = None) -> int:
    """Runs the program, and returns its exit status."""
    parser = argparse.ArgumentParser(
        prog="python -m bsvd",
        description="Describes this installation of bsvd. Then runs every operation, forward and "
        "backward, on each instruction set and GPU, and compares the bits with recorded ones.",
        epilog="The exit status is 0 if all match, even without a driver or GPU; 1 if a result "
        "differs or a GPU fails; and 2 if the check cannot run, as with a bad BSVD_ISA.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"bsvd {_library.VERSION}")
    parser.add_argument(
        "--write-hashes",
        metavar="FILE",
        type=Path,
        help="for work on bsvd itself: record the portable code's bits in FILE, and check nothing",
    )
    path = parser.parse_args(arguments).write_hashes
    try:
        if path is None:
            return 0 if _check_all() else 1
        cases.write_hashes(path, cases.computed_hashes(cpu.InstructionSet(cpu.PORTABLE).run))
    except (MemoryError, OSError, ValueError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
