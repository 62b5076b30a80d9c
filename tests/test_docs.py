"""Every example of the README, the docs and the docstrings runs, beside a few labelled faces."""

import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import utaam_augment as ua
from tests.multiview import faces, save_table, table_rows
from utaam_augment.cli import main
from utaam_augment.edit.plan import BLENDED, TURNED, VIRTUAL
from utaam_augment.io.annotations import read_annotations, write_annotations
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import write_image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
DOCUMENTED = [
    f"utaam_augment.{name}"
    for name in (
        *(
            "UTAAM.synthesize",
            "UTAAM.sample",
            "model.build.Builder",
            "tensor.completion.complete",
            "cli.main",
        ),
        *("io.annotations.read_annotations", "io.images.read_image", "baselines.AAM"),
        *("metrics.nme", "metrics.failure_rate", "metrics.auc", "metrics.error_by_yaw"),
    )
]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    for number, face in enumerate(ua.VirtualFaceDataset(40, size=128, seed=0, yaw=20, occluders=0)):
        write_image(tmp_path / "photos" / f"{number}.jpg", face["image"])
        write_pts(tmp_path / "photos" / f"{number}.pts", face["keypoints"])
    views = faces(range(6), (-40, 0, 40), ("neutral", "smiling"), ("even", "side"))
    save_table(tmp_path, table_rows(tmp_path, views[:-1]))
    monkeypatch.chdir(tmp_path)
    # The pages show full-size training; the test needs only that it runs.
    monkeypatch.setattr("utaam_augment.detectors.trainers.STARTS", 500)
    amounts = {TURNED: 1, VIRTUAL: 60, BLENDED: 1}
    monkeypatch.setattr("utaam_augment.detectors.recipe.detector_amounts", lambda n_faces: amounts)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page) and page.name != "pipelines.md"],
    ids=lambda page: page.name,
)
def test_a_pages_code_runs(page, scratch):
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2


def test_the_script_in_hrnets_style_gets_new_faces_inside_its_own_crops(scratch):
    namespace = {"__name__": "__main__"}
    exec(blocks(ROOT / "docs" / "face-mix.md")[0], namespace)
    items = [item for _ in range(3) for item in namespace["train"]]
    points = np.array([meta["tpts"] for _, _, meta in items])
    assert 0 < points.min() < points.max() < 63 and np.abs(ua.estimate_pose(points)[:, 0]).max() > 50
    for _, heatmaps, meta in items:
        peaks = np.unravel_index(heatmaps.reshape(68, -1).argmax(axis=1), (64, 64))
        assert np.abs(np.transpose(peaks[::-1]) - meta["tpts"]).max() < 0.51


def test_the_way_to_install_beside_albumentationsx_names_all_else_that_is_needed():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    command = re.search(
        r"--no-deps \.\npip install (.*?)\n```", (ROOT / "docs" / "transforms.md").read_text(), re.S
    )
    brought_by_x = ("albumentations", "numpy", "opencv", "pyyaml", "scipy")
    assert re.findall('"(.*?)"', command[1]) == [one for one in needed if not one.startswith(brought_by_x)]


def test_the_docstrings_examples_run(scratch):
    names = [module.name for module in pkgutil.walk_packages(ua.__path__, "utaam_augment.")]
    names.remove("utaam_augment.integrations.mmpose")
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"ua": ua, "np": np}) for name in names
    ]
    assert sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)


@pytest.mark.parametrize("name", [*(f"{ua.__name__}.{name}" for name in ua.__all__), *DOCUMENTED])
def test_a_public_name_has_an_example_and_says_what_it_returns(name):
    thing = pkgutil.resolve_name(name)
    assert ">>>" in thing.__doc__ and (inspect.isclass(thing) or "Returns\n" in thing.__doc__)


def test_type_checkers_see_the_public_names(tmp_path):
    (tmp_path / "use.py").write_text(
        "import utaam_augment as ua\n" + "".join(f"reveal_type(ua.{n})\n" for n in ua.__all__)
    )
    report = subprocess.check_output([sys.executable, "-m", "mypy", tmp_path / "use.py"], text=True, cwd=ROOT)
    assert report.count('Revealed type is "def (') == len(ua.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text(), re.M)
    public = {f"utaam_augment.{name}" for name in ua.__all__}
    assert public - set(listed) == set()


def test_dlib_trains_on_what_augment_writes(scratch):
    write_annotations("train.xml", read_annotations("photos/"))
    assert main(["augment", "train.xml", "for-dlib", "--copies", "2", "--originals", "--workers", "1"]) == 0
    dlib = pytest.importorskip("dlib")
    options = dlib.shape_predictor_training_options()
    options.cascade_depth = 2
    options.num_trees_per_cascade_level = 5
    dlib.train_shape_predictor("for-dlib/train.xml", "predictor.dat", options)
    assert Path("predictor.dat").exists()


def test_the_resnet_example_learns(scratch):
    command = [
        sys.executable,
        ROOT / "examples" / "train_resnet.py",
        "--scratch",
        "photos",
        "--steps",
        "20",
        "--workers",
        "0",
    ]
    error = float(subprocess.check_output(command, text=True).split()[-1])
    assert np.isfinite(error) and error < 15
