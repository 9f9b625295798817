import struct

import cv2
import numpy as np
import pytest

from tests.helpers import noise
from warpcli import WarpcliError, io


def test_flo_is_what_opencv_reads_and_writes(tmp_path):
    flow, path = noise((3, 5, 2), np.float32), str(tmp_path / "a.flo")
    io.write_flow(path, flow)
    assert np.array_equal(cv2.readOpticalFlow(path), flow)
    cv2.writeOpticalFlow(path, -flow)
    assert np.array_equal(io.read_flow(path), -flow)


def test_flo_marks_unknown_vectors(tmp_path):
    io.write_flow(tmp_path / "a.flo", [[(np.nan, 1), (2, 3), (4, -2e9)]])
    assert np.fromfile(tmp_path / "a.flo", "<f4", offset=12).tolist() == [1e10, 1e10, 2, 3, 1e10, 1e10]
    np.testing.assert_array_equal(io.read_flow(tmp_path / "a.flo"), [[(np.nan, np.nan), (2, 3), (np.nan, np.nan)]])


@pytest.mark.parametrize(
    ("width", "height", "length", "message"),
    [
        (5, 3, 100, "cut short: 100 bytes, where a 5x3 flow takes 132"),
        (5, 3, 140, "too long: 140 bytes, where a 5x3 flow takes 132"),
        (5, 3, 7, "cut short: 7 bytes"),
        (99999, 99999, 20, "cut short: 20 bytes, where a 99999x99999 flow takes"),
        (2**31 - 1, 1, 20, "sides of 1 to 99999"),
        (-1, -1, 20, "sides of 1 to 99999"),
    ],
)
def test_a_flo_of_the_wrong_length(tmp_path, width, height, length, message):
    (tmp_path / "a.flo").write_bytes(struct.pack("<4sii", b"PIEH", width, height).ljust(length, b"\0")[:length])
    with pytest.raises(WarpcliError, match=rf"a\.flo: .*{message}"):
        io.read_flow(tmp_path / "a.flo")
