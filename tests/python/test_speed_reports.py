"""The speed reports are saved safely, read back and drawn."""

import errno
import json
import os
import signal
import subprocess
from importlib.util import find_spec

import numpy as np
import pytest

from speed_support import BRIEF, NUMPY, TORCH, c_program, results_of
from speed_support import command as command
from speed_support import part as part
from speed_support import speed as speed
from support import ROOT

HEADER = {"program": "speed.py", "format": 1}
needs_matplotlib = pytest.mark.skipif(not find_spec("matplotlib"), reason="needs matplotlib")


@pytest.mark.parametrize(
    ("option", "path"),
    [
        ("--save", "absent/x"),
        ("--save", "."),
        pytest.param("--plots", "file/x", marks=needs_matplotlib),
    ],
)
def test_a_bad_output_path_stops_before_measuring(speed, tmp_path, option, path):
    (tmp_path / "file").touch()
    code, printed, errors = speed(*NUMPY, "--shape", "2x2", option, tmp_path / path)
    assert (code, printed) == (2, "")
    assert "cannot write" in errors


def contents(folder):
    return {x.name: x.read_text() for x in folder.iterdir() if not x.is_symlink()}


@pytest.mark.parametrize("name", ["a.npy", "--json", "-h"])
def test_save_without_a_name_is_refused(command, tmp_path, name):
    (tmp_path / "a.npy").write_text("matrices")
    done = subprocess.run(
        [*command, f"--save={name}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert f"a name for the JSON report, not '{name}'" in done.stderr
    assert contents(tmp_path) == {"a.npy": "matrices"}


@pytest.mark.parametrize("name", ["earlier.json", "new.json", "link.json"])
def test_an_interrupted_run_saves_nothing(command, tmp_path, name):
    (tmp_path / "earlier.json").write_text("earlier")
    (tmp_path / "link.json").symlink_to("new.json")
    long_run = [*command, "--shape", "2-64x2-64", "--save", tmp_path / name]
    with subprocess.Popen(long_run, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert contents(tmp_path) == {"earlier.json": "earlier"}


def test_a_failed_write_keeps_the_earlier_report(command, tmp_path):
    (tmp_path / "run.json").write_text("earlier")
    no_room = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh"]
    done = subprocess.run(
        [*no_room, *command, "--save", tmp_path / "run.json"], capture_output=True
    )
    assert done.returncode == 3
    assert b"File too large" in done.stderr
    assert contents(tmp_path) == {"run.json": "earlier"}


def test_saving_keeps_links_and_permissions(command, tmp_path):
    report, link = tmp_path / "run.json", tmp_path / "latest.json"
    report.touch(0o600)
    link.symlink_to(report)
    subprocess.run([*command, "--save", link], capture_output=True, check=True)
    assert results_of(report.read_text())
    assert (link.is_symlink(), report.stat().st_mode & 0o777) == (True, 0o600)


def test_saving_follows_links_to_a_new_file(command, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "latest.json").symlink_to(tmp_path / "runs/today.json")
    (tmp_path / "runs/today.json").symlink_to("run.json")
    subprocess.run([*command, "--save", tmp_path / "latest.json"], capture_output=True, check=True)
    assert results_of((tmp_path / "runs/run.json").read_text())


@pytest.mark.parametrize(
    ("target", "cause"), [("link.json", errno.ELOOP), ("absent/run.json", errno.ENOENT)]
)
def test_a_link_that_leads_nowhere_stops_before_measuring(command, tmp_path, target, cause):
    link = tmp_path / "link.json"
    link.symlink_to(target)
    done = subprocess.run([*command, "--save", link], capture_output=True, text=True)
    assert (done.returncode, done.stdout, link.is_symlink()) == (2, "", True)
    assert os.strerror(cause) in done.stderr


def test_saving_to_stdout_follows_the_table(command, tmp_path):
    command += ["--save", "/dev/stdout"]
    with (tmp_path / "log").open("w") as log:
        subprocess.run(command, stdout=log, check=True)
    for printed in (subprocess.check_output(command, text=True), (tmp_path / "log").read_text()):
        table, brace, rest = printed.partition("{")
        assert "2 of 2 cases passed" in table
        assert results_of(brace + rest)


def report_of(solvers, device="cpu", **changes):
    """A run at two sizes, in which each solver takes the time that is given for it."""
    case = {"section": "svd", "input": "gaussian", "operation": "svd", "layout": "row-major"}
    case |= {"device": device, "dtype": "float32", "count": 0, "floor_ns": 1}
    case["results"] = [{"solver": x, "count": 9, "ns_per_matrix": t} for x, t in solvers.items()]
    cases = [{**case, "rows": n, "cols": n, **changes} for n in (2, 3)]
    return {**HEADER, "copies": [{"device": device, "model": "a model"}], "cases": cases}


@pytest.mark.parametrize(
    ("report", "where"),
    [
        ([], "report is"),
        ({"cases": [], "copies": []}, "report.program is missing"),
        ({**HEADER, "program": "bsvd-accuracy"}, "it is from bsvd-accuracy"),
        ({**HEADER, "format": 2}, "its format is 2, not 1; use a newer bsvd"),
        ({**HEADER, "cases": [{}], "copies": [{}]}, "copies[0].device"),
        ({**HEADER, "cases": [{}], "copies": []}, "cases[0].section"),
        (report_of({"bsvd": "fast"}), "results[0].ns_per_matrix"),
        (report_of({"bsvd": 1}, rows=-2), "rows is out of range"),
        (report_of({"bsvd": 1}, threads=[]), "threads"),
    ],
)
def test_a_malformed_report(speed, tmp_path, report, where):
    (tmp_path / "run.json").write_text(json.dumps(report))
    code, _, errors = speed("--from", tmp_path / "run.json", "--plots", tmp_path)
    assert code == 2
    assert where in errors


@pytest.mark.parametrize(
    "unused", ["a.npy", "--json", "--save x", "--time 30", "--seed 0", "--shape 3x3"]
)
def test_from_refuses_what_it_would_ignore(speed, tmp_path, unused):
    (tmp_path / "run.json").write_text(json.dumps(report_of({"bsvd": 1})))
    code, _, errors = speed("--from", tmp_path / "run.json", "--plots", tmp_path, *unused.split())
    assert code == 2
    assert f"does not go with {unused.split()[0]}" in errors


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_in_any_unicode_encoding(part, tmp_path, encoding):
    report = report_of({"bsvd": 1}, input="é.npy")
    (tmp_path / "run.json").write_text(json.dumps(report, ensure_ascii=False), encoding)
    assert part("reports").read_report(tmp_path / "run.json") == report


@needs_matplotlib
@pytest.mark.parametrize("name", ["bsvd-speed-1.json", "speed.py-1.json"])
def test_reports_of_format_1_still_open(speed, tmp_path, name):
    """The files stand for those that users have saved, so never write them again."""
    assert speed("--from", ROOT / "tests/bench/reports" / name, "--plots", tmp_path)[0] == 0
    assert (tmp_path / "speed-size-cpu.png").exists()


@needs_matplotlib
def test_a_new_report_is_drawn_beside_an_old_one(speed, command, tmp_path):
    new = tmp_path / "new.json"
    subprocess.run([*command, "--shape", "4x4", "--save", new], capture_output=True, check=True)
    old = sorted(ROOT.glob("tests/bench/reports/*.json"))
    assert speed("--from", new, *old, "--plots", tmp_path)[0] == 0
    assert (tmp_path / "speed-size-cpu.png").exists()


def test_the_report_names_its_format_and_what_was_skipped(speed):
    options = ["--device", "cpu", "--framework", "numpy,cupy", "--shape", "2x2", "--json"]
    report = json.loads(speed(*options, "--operation", "svd,svd-backward")[1])
    assert report.items() >= {**HEADER, "passed": 2, "skipped": 2}.items()
    assert list(report["skipped_frameworks"]) == ["cupy"]


@needs_matplotlib
def test_unlike_times_do_not_share_a_line(part, monkeypatch, tmp_path):
    def lines(*runs):
        figures = []
        monkeypatch.setattr(
            "matplotlib.figure.Figure.savefig", lambda x, *_, **__: figures.append(x)
        )
        part("plots").draw(runs, tmp_path)
        return {x.get_label(): list(x.get_ydata()) for x in figures[0].axes[0].get_lines()}

    python = {"bsvd, torch": 5, "torch": 6}
    assert lines(report_of({"bsvd": 2}, "cuda:0", threads=0), report_of(python, "cuda:0")) == {
        "bsvd from C": [2, 2],
        "bsvd from PyTorch": [5, 5],
        "PyTorch": [6, 6],
        "memory floor": [1, 1],
    }
    assert lines(report_of({**python, "torch gesvda": 7}, "cuda:0"))["PyTorch, gesvda"] == [7, 7]
    threaded = report_of({"bsvd": 2, "bsvd, one thread": 3, "gesvd": 4, "bdcsvd": 7}, threads=8)
    assert lines(threaded, report_of(python)) == {
        "bsvd from C, 8 threads": [2, 2],
        "bsvd from C, 1 thread": [3, 3],
        "LAPACK gesvd, 1 thread": [4, 4],
        "Eigen BDCSVD, 1 thread": [7, 7],
        "bsvd from PyTorch, default threads": [5, 5],
        "PyTorch, default threads": [6, 6],
        "memory floor, 1 thread": [1, 1],
    }


def assert_plots(folder, colour):
    from matplotlib.image import imread

    assert sorted(x.name for x in folder.iterdir()) == ["speed-batch-cpu.png", "speed-size-cpu.png"]
    for path in folder.iterdir():
        pixels = imread(path)[..., :3]
        assert (abs(pixels - np.array(colour) / 255).max(-1) < 0.02).sum() > 200


@needs_matplotlib
def test_plots_of_saved_runs(speed, tmp_path):
    sizes, batches = tmp_path / "sizes.json", tmp_path / "batches.json"
    assert speed(*TORCH, "--shape", "2-4xsame", "--save", sizes)[0] == 0
    assert speed(*TORCH, "--shape", "3x3", "--count", "1,10", "--save", batches)[0] == 0
    assert speed("--from", sizes, "--from", batches, "--plots", tmp_path / "plots")[0] == 0
    assert_plots(tmp_path / "plots", [0xCC, 0x79, 0xA7])
    code, _, errors = speed(*TORCH, "--shape", "3x3", "--plots", tmp_path / "plots")
    assert code == 2
    assert "nothing to plot" in errors


@needs_matplotlib
def test_plots_of_the_c_program(speed, tmp_path):
    options = ["--device", "cpu", "--section", "batches", "--shape", "2-4xsame", "absent.npy"]
    subprocess.run(
        [c_program(), *BRIEF, *options, "--save", tmp_path / "c.json"], capture_output=True
    )
    assert speed("--from", tmp_path / "c.json", "--plots", tmp_path / "plots")[0] == 0
    assert_plots(tmp_path / "plots", [0x00, 0x72, 0xB2])
