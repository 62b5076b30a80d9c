import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from utaam_augment.io.archive import read_archive, write_archive
from utaam_augment.io.atomic import atomic_write

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)


def saved(folder, version=1):
    write_archive(folder / "a.npz", "model", version, {"name": "é"}, {"values": VALUES})
    return folder / "a.npz"


def load(path, kind="model"):
    return read_archive(path, kind, 1, lambda meta, arrays: (meta["name"], arrays["values"].tolist()))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_round_trip_and_numpy_reads_it(tmp_path):
    assert load(saved(tmp_path)) == ("é", VALUES.tolist())
    np.testing.assert_array_equal(np.load(tmp_path / "a.npz")["values"], VALUES)


def test_another_kind_or_a_later_version_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds a model"):
        load(saved(tmp_path), "detector")
    with pytest.raises(ValueError, match="upgrade"):
        load(saved(tmp_path, version=2))


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (lambda: npy(np.array([{}], object)), "does not hold the numbers"),
        (
            lambda: npy(VALUES).replace(b"(3, 4), }         ", b"(3000000000, 4), }"),
            "does not hold the numbers",
        ),
        (lambda: npy(np.array([np.nan])), "NaN"),
        (lambda: npy(np.zeros(80 * 2**20, np.uint8)), "unpacks to more"),
    ],
)
def test_a_member_that_is_not_what_it_claims_is_refused(tmp_path, member, message):
    with zipfile.ZipFile(saved(tmp_path), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("extra.npy", member())
    with pytest.raises(ValueError, match=rf"a\.npz.*{message}"):
        load(tmp_path / "a.npz")


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_a_changed_byte_is_harmless_or_named(tmp_path_factory, place, change):
    path = saved(tmp_path_factory.getbasetemp())
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= change
    path.write_bytes(content)
    try:
        assert load(path) == ("é", VALUES.tolist())
    except ValueError as error:
        assert "a.npz" in str(error)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
