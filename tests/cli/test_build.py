import pytest

import utaam_augment as ua
from tests.multiview import OWN_MIRROR, OWN_POINTS, faces, save_table, table_rows
from utaam_augment.cli import main


@pytest.fixture
def table(tmp_path):
    return str(save_table(tmp_path, table_rows(tmp_path, faces(range(4), (-30, 0, 30))[:-1], OWN_POINTS)))


def test_it_builds_reports_and_keeps_what_is_there(table, tmp_path, capsys):
    output = tmp_path / "new" / "own.npz"
    options = ["--completion", "cp-wopt", "--rank", "identity=3", "--mirror", ",".join(map(str, OWN_MIRROR))]
    assert main(["build", table, str(output), *options]) == 0
    assert "11 of 12 cells" in capsys.readouterr().out
    model, first = ua.load_model(output), output.read_bytes()
    assert model.texture.ranks == (3, 3, 1, 1) and model.mirror.tolist() == OWN_MIRROR

    assert main(["build", table, str(output)]) == 1
    assert "--overwrite" in capsys.readouterr().err and output.read_bytes() == first
    assert main(["build", table, str(output), *options, "--overwrite"]) == 0
    assert output.read_bytes() == first


@pytest.mark.parametrize("output, reason", [("samples.csv", ".npz"), ("0.pts/own.npz", "cannot write")])
def test_an_impossible_output_is_refused_at_once(table, tmp_path, capsys, output, reason):
    assert main(["build", table, str(tmp_path / output), "--overwrite"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
