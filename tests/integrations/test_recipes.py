"""The code of docs/pipelines.md runs."""

from tests.test_docs import ROOT, blocks, scratch  # noqa: F401


def test_the_pages_code_runs(scratch):  # noqa: F811
    namespace = {"__name__": "__main__"}
    for block in blocks(ROOT / "docs" / "pipelines.md"):
        exec(compile(block, "pipelines.md", "exec"), namespace)
    assert namespace["detector"].n_points == 478
