import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io import fuzz

PIECES = st.binary(max_size=4) | st.sampled_from(
    [b"\xff" * 4, b"\0" * 4, b"-1", b"9" * 20, b"1e999", b"nan", b"[]", b"O"]
)
EDITS = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 4), PIECES), min_size=1, max_size=3)


@pytest.mark.parametrize("name", fuzz.NAMES)
def test_a_damaged_file_gives_a_result_or_the_projects_own_error(tmp_path, name):
    fuzz.write_sound_file(tmp_path / name)
    sound = (tmp_path / name).read_bytes()

    @settings(max_examples=150)
    @given(edits=EDITS, length=st.none() | st.integers(0, len(sound)))
    def damage(edits, length):
        data = bytearray(sound)
        for start, replaced, piece in edits:
            start %= len(sound)
            data[start : start + replaced] = piece
        fuzz.try_to_read(tmp_path / name, data[:length])

    damage()
