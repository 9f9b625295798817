import numpy as np
import pytest

from warpcli import WarpcliError
from warpcli.io.tables import read_table

OFFSETS = [[1, 0], [2, -5], [3, 7]]

pytestmark = pytest.mark.filterwarnings("error")


def save(path, header, y_first=False, **options):
    np.savetxt(path, np.fliplr(OFFSETS) if y_first else OFFSETS, header=header, encoding="utf-8", **options)
    return path


@pytest.mark.parametrize("comments", ["", "# "])
@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "names",
    [
        ("shift_x", "shift_y"),
        ("X offset", "Y offset"),
        ("col", "row"),
        ("Column shift (px)", "Row shift (px)"),
        ("offsetX", "offsetY"),
        ("XSHIFT", "YSHIFT"),
        ("Δx", "Δy"),
        ("dX [pixels]", "dY [pixels]"),
        ("tx", "ty"),
        ("u", "v"),
        ("horizontal", "vertical"),
        ("h", "v"),
        ("dw", "dh"),
    ],
)
def test_a_header_keeps_its_axes(tmp_path, names, separator, comments):
    for y_first in (False, True):
        header = separator.join(names[::-1] if y_first else names)
        path = save(tmp_path / "a.csv", header, y_first, delimiter=separator, comments=comments)
        assert read_table(path).tolist() == OFFSETS


@pytest.mark.parametrize(
    "text",
    [
        "channel,shift_y,shift_x,note\nR,0,1,a\nG,-5,2,\nB,7,3,c",
        "name,dy,dx\nred; or\tR,0,\N{FULLWIDTH DIGIT ONE}\ngreen,-5,2\nblue,7,3",
        "row,dy,dx\n1,0,1\n2,-5,2\n3,7,3",
        "Table 1\nOffsets, 2024\n\ndy,dx\npx,px\n0,1\n-5,2\n7,3",
        "# one row for each channel, one column for each axis\n1,0\n2,-5\n3,7",
        "# my offsets\n1 0\n2 -5 # green\n3 7",
        "```csv\ndx,dy\n1,0\n2,(5)\n3,7\n```",
        "1;0\n2;5-\n3;7",
        "1;0\n2;(5,0)\n3;7",
        "channel,dx,dy\nR,1,0\nG,2,-5\nB,3,7\nTotal,6,2",
        "# three rows and two columns\n1,0\n2,-5\n3,7",
        "My offsets\n1,0\n2,-5\n3,7",
        "dy;dx\n0,0;1,0\n\N{MINUS SIGN}5,0;2,0\n7,0;3,0",
        '"Y, px","X, px"\n"0","1"\n"-5","2"\n"7","3"',
        "Y offset X offset\n0,1\n-5,2\n7,3",
        "channel  Y offset  X offset\n0 0 1\n1 -5 2\n2 7 3",
    ],
)
def test_what_else_stands_in_a_table(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    assert read_table(tmp_path / "a.csv").tolist() == OFFSETS


@pytest.mark.parametrize(
    "header",
    [
        *("a,b", "# a,b", "i,j", "up,left", "dy,dy", "y up,x", "first,second"),
        *("# each of these rows has dy, then dx", "# row and column shifts", "vertical then horizontal"),
        "# give a row shift and a column shift",
    ],
)
def test_a_header_that_is_not_understood(tmp_path, header):
    with pytest.warns(UserWarning, match=r"a\.csv: its header .* is not understood, so dx was taken first"):
        assert read_table(save(tmp_path / "a.csv", header, delimiter=",", comments="")).tolist() == OFFSETS


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,000;2", "thousands or decimals"), ("c,dx,dy\n0,1,2\n1,,3", "line 3"), ("a,b,c\n0,1,2", "line 2")],
)
def test_a_table_that_could_mean_two_things(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(WarpcliError, match=message):
        read_table(tmp_path / "a.csv")


@pytest.mark.parametrize(("header", "order"), [("shift_y,shift_x", "dy,dx"), ("shift_x,shift_y", "dx,dy")])
@pytest.mark.parametrize(("rows", "line"), [("1,2\n3,oops", 3), ("3,oops\n1,2", 2)])
def test_a_bad_row_is_told_its_headers_order(tmp_path, header, order, rows, line):
    (tmp_path / "a.csv").write_text(f"{header}\n{rows}\n")
    with pytest.raises(WarpcliError, match=f"line {line} .* two whole numbers, {order}"):
        read_table(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "text",
    ["channel,dy,dx\nB,7,3\nG,-5,2\nR,0,1", "dx dy\ngreen 2 -5\nred 1 0\nblue 3 7", "dx,dy,of\n3,7,b\n1,0,r\n2,-5,g"],
)
def test_rows_go_to_the_colours_that_they_name(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_table(tmp_path / "a.csv").tolist() == [[1, 0], [2, -5], [3, 7]]


def test_rows_that_are_numbered_out_of_order(tmp_path):
    (tmp_path / "a.csv").write_text("channel,dx,dy\n2,1,0\n1,2,-5\n0,3,7")
    with pytest.warns(UserWarning, match="numbered out of order"):
        assert read_table(tmp_path / "a.csv").tolist() == [[1, 0], [2, -5], [3, 7]]


def test_letters_in_numpys_header_are_no_remark(tmp_path):
    np.savetxt(tmp_path / "a.txt", [[1, 0], [2, -5]], header="i j")
    with pytest.warns(UserWarning, match="is not understood"):
        read_table(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), ("", "cp1252"), *(("\ufeff", f"utf-{n}") for n in ("8", "16-le", "16-be"))]
)
def test_the_encodings_that_spreadsheets_and_shells_write(tmp_path, mark, encoding):
    for text in ("Höhe dy;Größe dx\r\n0;1\r\n-5;2\r\n7;3\r\n", "1,0 # é\n2,-5\n3,7"):
        (tmp_path / "a.csv").write_bytes((mark + text).encode(encoding))
        assert read_table(tmp_path / "a.csv").tolist() == OFFSETS
