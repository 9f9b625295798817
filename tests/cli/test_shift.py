from pathlib import Path

import numpy as np
import pytest

from tests.helpers import noise
from warpcli import io, ops

IMAGE, OFFSETS = noise((6, 8, 3)), [(-3, 0), (0, 1), (2, -2)]


@pytest.fixture(autouse=True)
def frame(cli):
    io.write_image("frame.png", IMAGE)


def test_one_offset_serves_every_channel(cli, device):
    cli("shift", "frame.png", "--by", "-3,0", "--device", device)
    out = io.read_image("frame_shifted.png")
    assert np.array_equal(out[:, :-3], IMAGE[:, 3:]) and not out[:, -3:].any()


def test_an_offset_for_each_channel(cli):
    cli("shift", "frame.png", "--by", "-3,0", "--by", "0,1", "--by=2, -2")
    assert np.array_equal(io.read_image("frame_shifted.png"), ops.shift(IMAGE, OFFSETS))


@pytest.mark.parametrize(
    "table",
    [
        b"-3,0\n0,1\n2,-2",
        b"\xef\xbb\xbfdx;dy\r\n-3;0\r\n;\r\n0;1\r\n\r\n2;-2\r\n",
        b"# from savetxt\n-3.0e+00 0.0e+00\n0 1\n  2   -2\n",
        b'"dy"\t"dx"\n0\t-3\n1\t0\n-2\t2\n',
        b"sep=;\nMy offsets\ndx;dy\n-3;0\n0;1\n2;-2\n",
        b",dx,dy\n0,-3,0\n1,0,1\n2,2,-2\n",
        "dx\tdy\r\n-3\t0\r\n0\t1\r\n2\t-2\r\n".encode("utf-16"),
    ],
)
def test_a_table_in_any_dialect(cli, table):
    Path("table.csv").write_bytes(table)
    cli("shift", "frame.png", "--table", "table.csv")
    assert np.array_equal(io.read_image("frame_shifted.png"), ops.shift(IMAGE, OFFSETS))


def test_a_feature_map(cli):
    features, offsets = noise((6, 8, 18), np.float16), np.arange(36).reshape(18, 2) % 5 - 2
    np.save("features.npy", features)
    np.save("table.npy", offsets)
    cli("shift", "features.npy", "--table", "table.npy")
    out = np.load("features_shifted.npy")
    assert out.dtype == np.float16 and np.array_equal(out, ops.shift(features, offsets))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("1,0\n2,0", "frame.png: has 3 channels, but table.csv has 2 rows"),
        ("1,0\n2,x\n3,0", "table.csv: line 2 is '2,x'"),
        ("1,x\n2,0\n3,0\n4,0", "table.csv: line 1"),
        ("1,0\n2,0.5\n3,0", "table.csv: row 2 is [2.0, 0.5]"),
        ("1,0\n#REF!,0\n2,0\n3,0", "table.csv: line 2"),
        ("dx,dy\n", "table.csv: has no rows"),
    ],
)
def test_a_bad_table(refused, table, message):
    Path("table.csv").write_text(table)
    assert message in refused("shift", "frame.png", "--table", "table.csv")


@pytest.mark.parametrize("options", ["", "--by 1", "--by 1.5,0", "--by 1,0 --table t.csv"])
def test_bad_usage(cli, options):
    assert "--by" in cli("shift", "frame.png", *options.split(), status=2).err


def test_a_name_with_no_suffix_for_one_picture(cli, refused):
    io.write_image("one.png", noise((6, 8, 3)))
    assert "End a folder's name in /" in refused("shift", "one.png", "--by", "1,0", "-o", "new")
    cli("shift", "one.png", "--by", "1,0", "--to", "jpg", "-o", "new")
    assert io.read_image("new/one_shifted.jpg").shape == (6, 8, 3)
