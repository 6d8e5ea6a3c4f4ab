"""Checks and times bsvd beside PyTorch, JAX, CuPy and NumPy, forward and backward.

By default it runs every section. A file, --operation, --shape or --count chooses cases of your own
instead. A LIST is separated by commas, and `all` stands for every name. Exit code: 0 all right;
1 a wrong result of bsvd; 2 bad usage or input; 3 could not run.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pyspeed.cases import DTYPES, SECTIONS, Shape
from pyspeed.frameworks import FRAMEWORKS, UnavailableError
from pyspeed.operations import NAMES
from pyspeed.reports import PROGRAM, read_report
from pyspeed.run import exit_code, run
from pyspeed.save import save, try_saving

DEVICES = ("cpu", "cuda", "cuda:0")
LONGEST_SIDE, MOST_SHAPES = (1 << 31) - 1, 1 << 16


def names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    """The reader of a list of names, where `all` stands for every one."""

    def read(text: str) -> list[str]:
        names = [x for item in text.split(",") for x in (known if item == "all" else [item])]
        if unknown := [x for x in names if x not in known]:
            raise argparse.ArgumentTypeError(f"expected {', '.join(known)}, not '{unknown[0]}'")
        return names

    return read


def number(text: str, least: int = 1) -> int:
    """A whole number that fits 64 bits."""
    if not re.fullmatch("[0-9]+", text) or not least <= int(text) < 1 << 64:
        raise argparse.ArgumentTypeError(f"expected a whole number from {least} up, not '{text}'")
    return int(text)


def counts(text: str) -> list[int]:
    """A list of whole numbers from 1 up."""
    return [number(x) for x in text.split(",")]


def shapes(text: str) -> list[Shape]:
    """The shapes in a list such as 9x3,1-8x3,2-64xsame."""
    sides, found = r"([1-9][0-9]*)(?:-([0-9]+))?", []
    for item in text.split(","):
        match = re.fullmatch(f"{sides}x(?:{sides}|same)", item)
        top, bottom, left, right = match.groups() if match else ("1", "0", None, None)
        rows = range(int(top), int(bottom or top) + 1)
        cols = range(int(left or 1), int(right or left or 1) + 1)
        if not rows or not cols:
            raise argparse.ArgumentTypeError(f"expected sizes as in 9x3 or 1-8x3, not '{item}'")
        if max(rows[-1], cols[-1]) > LONGEST_SIDE:
            raise argparse.ArgumentTypeError(f"expected sizes up to {LONGEST_SIDE}, not '{item}'")
        if len(rows) * len(cols) > MOST_SHAPES:
            raise argparse.ArgumentTypeError(f"'{item}' is more than {MOST_SHAPES} shapes")
        found += [(m, n if left else m) for m in rows for n in cols]
    return found


def report_path(text: str) -> Path:
    """The target of --save, which after a forgotten name would be the first file of matrices."""
    if text.startswith("-") or text.lower().endswith(".npy"):
        raise argparse.ArgumentTypeError(f"expected a name for the JSON report, not '{text}'")
    return Path(text)


def try_plotting(folder: Path) -> None:
    """Raises OSError if the plots cannot be written there."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def make_parser() -> argparse.ArgumentParser:
    """The options, which mean what they do for bsvd-speed."""
    parser = argparse.ArgumentParser(prog=PROGRAM, description=__doc__, allow_abbrev=False)

    def add(name: str, metavar: str, read: Callable[[str], object], text: str, **more: Any) -> None:
        action = "extend" if metavar == "LIST" or "nargs" in more else "store"
        parser.add_argument(name, action=action, metavar=metavar, type=read, help=text, **more)

    add("files", "FILE.npy", str, "matrices, repeated to fill the batch", nargs="*", default=[])
    add("--section", "LIST", names_from(SECTIONS), ", ".join(SECTIONS))
    add("--operation", "LIST", names_from(NAMES), f"{', '.join(NAMES)} (default: svd)")
    add("--shape", "LIST", shapes, "as in 9x3, 1-8x3 or 2-64xsame (default: 3x3,8x8,16x16,32x32)")
    add("--count", "LIST", counts, "matrices in a batch (default: enough to fill the device)")
    add("--dtype", "LIST", names_from(DTYPES), "float32, float64 (default: both, or the input's)")
    add("--framework", "LIST", names_from(FRAMEWORKS), f"{', '.join(FRAMEWORKS)} (default: all)")
    add("--device", "NAME", str, "%(choices)s (default: GPU 0 if there is one)", choices=DEVICES)
    add("--time", "N", number, "milliseconds for timing each solver (default: 30)", default=30)
    add("--memory", "N", number, "MiB of data to work on (default: 1024 on a GPU, else 512)")
    add("--seed", "N", partial(number, least=0), "of the matrices (default: 1)", default=1)
    add("--save", "FILE", report_path, "print the table, and write the JSON to a file")
    add("--plots", "FOLDER", Path, "draw plots of time by size and by count there")
    add("--from", "FILE.json", str, "measure nothing; plot these runs", dest="earlier", nargs="+")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Gives the exit code."""
    parser = make_parser()
    options = parser.parse_args(arguments)
    options.framework = list(dict.fromkeys(options.framework or FRAMEWORKS))
    options.dtype = options.dtype and list(dict.fromkeys(options.dtype))
    if options.earlier and not options.plots:
        parser.error("--from needs --plots")
    if options.earlier:
        # A namespace that has every name takes no defaults, so it shows what was typed.
        typed = parser.parse_args(arguments, argparse.Namespace(**dict.fromkeys(vars(options))))
        for name, value in vars(typed).items():
            if name not in ("earlier", "plots") and value not in (None, []):
                unused = value[0] if name == "files" else f"--{name}"
                parser.error(f"--from measures nothing, so it does not go with {unused}")
    if options.json and options.save:
        parser.error("--save goes with the table; with --json, redirect the output")
    if options.plots and not find_spec("matplotlib"):
        parser.error("--plots needs matplotlib")
    try:
        earlier = [read_report(x) for x in options.earlier or []]
    except ValueError as error:
        parser.error(str(error))
    # A bad path must not cost a whole run.
    for path, attempt in ((options.plots, try_plotting), (options.save, try_saving)):
        try:
            if path:
                attempt(path)
        except OSError as error:
            parser.error(f"cannot write {path}: {error.strerror}")
    code = 0
    try:
        runs = earlier or [run(options)]
        code = 0 if earlier else exit_code(runs[0])
        if options.json:
            print(json.dumps(runs[0], allow_nan=False))
        if options.save:
            save(options.save, json.dumps(runs[0], allow_nan=False) + "\n")
        if options.plots:
            from pyspeed.plots import draw

            written = draw(runs, options.plots)
            if not written:
                needs = "svd at two square shapes, or at two counts"
                print(f"speed.py: nothing to plot: it takes {needs}", file=sys.stderr)
                return code or 2
            print(*(f"Wrote {x}" for x in written), sep="\n", file=sys.stderr)
    except (UnavailableError, OSError) as error:
        print(f"speed.py: {error}", file=sys.stderr)
        return 1 if code == 1 else 3
    return code


if __name__ == "__main__":
    sys.exit(main())
