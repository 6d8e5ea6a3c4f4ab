"""The Python examples take the right columns of a text table, or name the cause."""

import numpy as np
import pytest

from example_support import POINTS, real_file, rows
from example_support import example as example
from example_support import run_example as run_example
from example_support import write as write

CSV = rows("{},{},{}\n")
UNITS = "id,X (m),Y (m),Z (m)\n" + rows("7,{},{},{}\n")
PTS = rows("{} {} {} -55 52 44 65\n")

# The file's name: its content, and any options.
GOOD = {
    "no_last_newline.txt": [rows().rstrip()],
    "comments.txt": ["# a scan\n\n" + rows("  {}\t{}  {} \n\n# more\n")],
    "aligned.txt": [rows("{}\t\t{}\t\t{}\t\n")],
    "windows.CSV": ["\ufeff" + rows("{},{},{}\r\n")],
    "latin1.csv": [("Höhe,x,y,z\n" + rows("é,{},{},{}\n")).encode("latin-1")],
    "quoted.csv": ['"x","y","z"\n' + rows('"{}","{}","{}"\n')],
    "titled.csv": ["Scan 1;;\n;;\nX;Y;Z\n" + rows("{}; {}; {}\n")],
    "dated.csv": ["2024-03-01,Office scan\nx,y,z\n" + CSV],
    "dated.txt": ["2024-03-01 scan\n" + rows()],
    "numbered_title.txt": ["Scan 12 03 2024\n" + rows(), "--skip-rows", 1],
    "other_names.csv": ["east,north,up\n" + CSV],
    "pandas_index.csv": [",z,x,y\n" + rows("7,{2},{0},{1}\n")],
    "pandas_index.tsv": ["\tx\ty\tz\n" + rows("7\t{}\t{}\t{}\n")],
    "pandas_header.csv": ["0,1,2\n" + CSV, "--skip-rows", 1],
    "label.tsv": ["name\tx\ty\tz\n" + rows("Pt 7\t{}\t{}\t{}\n")],
    "label_only.tsv": [rows("Pt 7\t{}\t{}\t{}\n"), "--columns", "2,3,4"],
    "empty_cell.tsv": ["id\tx\ty\tz\ti\n" + rows("\t{}\t{}\t{}\t9\n")],
    "units_by_name.csv": [UNITS, "--columns", "X (m),Y (m),Z (m)"],
    "units_by_position.csv": [UNITS, "--columns", "2,3,4"],
    "columns.txt": ["# columns: x y z\n" + rows()],
    "columns_reversed.txt": ["# columns: z y x i\n" + rows("{2} {1} {0} 9\n")],
    "savetxt.csv": ["# z y x\n" + rows("{2},{1},{0}\n")],
    "prose.txt": ["# x y z are in metres\n" + rows()],
    "cloudcompare.txt": ["//X Y Z R G B\n" + rows("{} {} {} 255 0 0\n")],
    "three.pts": ["6\n" + rows()],
    "leica.pts": ["6\n" + PTS],
    "two_scans.pts": ["2\n" + rows(points=POINTS[:2]) + "4\n" + rows(points=POINTS[2:])],
}

# The file's name: the cause, its content, and any options.
BAD = {
    "words.txt": ["no line of numbers", "no points here\n"],
    "utf16.txt": ["save UTF-16 as UTF-8", rows().encode("utf-16")],
    "flat.xyz": ["fewer than 3 columns", rows("{} {}\n")],
    "word.xyz": ["line 7, column 3: 'three' is not a number", rows() + "1 2 three\n"],
    "first_word.xyz": ["line 1, column 1: 'one'", "one 2 3\n" + rows()],
    "formula.csv": ["line 7, column 1: '#DIV/0!'", CSV + "#DIV/0!,2,3\n"],
    "decimal_commas.csv": ["'1,0'.*decimal point", rows("{};{};{}\n").replace(".", ",")],
    "pandas_header.csv": ["line 1 .*pandas' default header.*--skip-rows 1", "0,1,2\n" + CSV],
    "pandas_plane.csv": ["pandas' default", ",0,1\n0,2.5,3.5\n1,4.5,5.5\n"],
    "pandas_both.csv": ["pandas' default", ",0,1,2\n" + rows("7,{},{},{}\n"), "--columns", "2,3,4"],
    "gap.csv": ["line 2 .*gap below the title.*--skip-rows 2", "Scan,,\n,,\n" + CSV],
    "line_break.csv": ["line 2 ends inside quotes", "x,y,z,note\n" + rows('{},{},{},"a\nb"\n')],
    "units.csv": ["4 columns.*--columns", UNITS],
    "label.tsv": ["4 columns.*--columns", rows("Pt 7\t{}\t{}\t{}\n")],
    "colours.xyz": ["7 columns.*--columns", PTS],
    "id_x_y.csv": ["no header that names x, y and z", "id,x,y\n" + CSV],
    "twice.csv": ["two columns named x", "x,y,z,x\n" + rows("{},{},{},9\n")],
    "short_header.txt": [
        "line 1 has 3 columns, but line 2 has 4",
        "x y z\n" + rows("7 {} {} {}\n"),
    ],
    "short_line.txt": ["line 8 has 3", "x y z i\n" + rows("{} {} {} 9\n") + "1 3 9\n"],
    "numbered_title.txt": ["line 1 has 4 columns.*--skip-rows", "Scan 12 03 2024\n" + rows()],
    "two_tables.csv": ["line 7, column 1: 'x'", CSV + "x,y,z\n" + CSV],
    "short.pts": ["has 6 of its 7 points", "7\n" + PTS],
    "wrong_name.csv": ["no header that names a,b,c", UNITS, "--columns", "a,b,c"],
    "from_zero.csv": ["has columns 1 to 4, not 0,1,2", UNITS, "--columns", "0,1,2"],
    "mesh.obj": ["not a text table", rows("v {} {} {}\n"), "--columns", "1,2,3"],
}


@pytest.fixture
def read(run_example, tmp_path):
    """The points that the converter writes."""

    def read(file, *options):
        run_example("point_files", file, tmp_path / "out.ply", *options)
        return np.loadtxt((tmp_path / "out.ply").read_text().split("end_header\n")[1].splitlines())

    return read


@pytest.mark.parametrize("name", GOOD)
def test_reads_every_point_in_order(read, write, name):
    content, *options = GOOD[name]
    np.testing.assert_array_equal(read(write(name, content), *options), POINTS)


@pytest.mark.parametrize("name", BAD)
def test_names_the_cause(read, write, name):
    cause, content, *options = BAD[name]
    with pytest.raises(SystemExit, match=rf"^.*{name}: .*{cause}.*\Z"):
        read(write(name, content), *options)


@pytest.mark.parametrize(
    ("line", "options", "point"),
    [
        ("1\t\t3", [], [1, np.nan, 3]),
        ("\t\t3", [], [np.nan, np.nan, 3]),
        ("NA\tNA\tNA", [], [np.nan] * 3),
        ("#N/A\tnan\t3", [], [np.nan, np.nan, 3]),
        ("0\t1\t2", ["--skip-rows", 0], [0, 1, 2]),
    ],
)
def test_a_first_point_keeps_its_place(read, write, line, options, point):
    file = write("in.tsv", f"{line}\n" + rows("{}\t{}\t{}\n"))
    np.testing.assert_array_equal(read(file, *options), np.r_[[point], POINTS])


@pytest.mark.parametrize("separator", ",\t")
def test_a_line_of_empty_cells_is_a_missing_point(read, write, separator):
    file = write("in.txt", f"x,y,z\n{CSV},,\n{CSV}".replace(",", separator))
    np.testing.assert_array_equal(read(file), np.r_[POINTS, [[np.nan] * 3], POINTS])


@pytest.mark.parametrize(
    ("name", "columns"),
    [("freiburg1_xyz-groundtruth.txt", "tx,ty,tz"), ("freiburg1_xyz-rgbdslam.txt", "2,3,4")],
)
def test_tum_trajectories(read, name, columns):
    file = real_file(name)
    with pytest.raises(SystemExit, match=r"8 columns.*--columns"):
        read(file)
    np.testing.assert_array_equal(read(file, "--columns", columns), np.loadtxt(file)[:, 1:4])


@pytest.mark.parametrize(("program", "options"), [("normals", ["-k", 4]), ("learn_rotation", [])])
def test_programs_take_the_options(run_example, write, program, options):
    table = write("table.csv", "1,2,3,4,5\n" + rows("{2},nan,{0},{1}\n"))
    printed = run_example(program, table, "--columns", "3,4,1", "--skip-rows", 1, *options)
    assert printed == run_example(program, write("plain.xyz", POINTS), *options)
