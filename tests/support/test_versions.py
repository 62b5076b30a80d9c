import pytest

from utaam_augment.support.versions import is_albumentations_x


def test_the_two_libraries_are_told_apart():
    assert not is_albumentations_x("2.0.8") and is_albumentations_x("2.4.3") and is_albumentations_x("2.10.0")


@pytest.mark.parametrize("version", ["2.0.20", "2.3.10", "2.4.0"])
def test_an_albumentationsx_that_is_too_old_is_refused(version):
    with pytest.raises(ImportError, match=r"2\.4\.3 or later"):
        is_albumentations_x(version)
