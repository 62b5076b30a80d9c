import numpy as np
import pytest

from utaam_augment.edit.plan import Plan

KINDS = {"re-posed", "blended", "virtual"}


def share(plan, low, epoch=0):
    pairs = zip(plan.shares(epoch), plan.sources, strict=True)
    return sum(part for part, source in pairs if source.yaws[0] == low)


def test_a_plan_gives_much_where_faces_are_few_and_keeps_the_missing_poses():
    few, many = (Plan.for_faces((count, 0, 0), 0, 85, KINDS, 10) for count in (100, 5000))
    assert share(few, 0) > 0.6 and share(many, 0) < 0.05 and few.total() < 0.9
    assert share(many, 0, 9) < 0.001 and share(many, 30, 9) == pytest.approx(share(many, 60, 9))
    assert share(many, 60, 9) > 0.02
    assert Plan.for_faces((17_000,) * 3, 5000, 85, KINDS | {"closed eyes"}, 10).total() < 0.01


def test_without_epochs_nothing_fades():
    plan = Plan.for_faces((100, 10, 0), 0, 85, KINDS, None)
    assert plan.shares(0).tolist() == plan.shares(1000).tolist() and "fading" not in str(plan)


def test_sources_are_drawn_at_their_shares():
    plan, rng = Plan.for_faces((900, 100, 0), 0, 85, KINDS, None), np.random.default_rng(0)
    drawn = [plan.draw(0, rng) for _ in range(10_000)]
    counts = [drawn.count(source) / 10_000 for source in (*plan.sources, None)]
    assert counts == pytest.approx([*plan.shares(), 1 - plan.total()], abs=0.01)
