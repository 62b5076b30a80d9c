import numpy as np
import pytest

from utaam_augment.edit.census import Census
from utaam_augment.edit.plan import Plan

KINDS = {"re-posed", "blended", "virtual"}


def planned(counts, epochs=None, kinds=KINDS, n_pitched=(0, 0), n_closed=0, max_pitch=45):
    census = Census(sum(counts), counts, n_pitched, n_closed, None, [])
    return Plan.for_faces(census, 85, (-max_pitch, max_pitch), kinds, {}, epochs)


def share(plan, low, epoch=0):
    pairs = zip(plan.shares(epoch), plan.sources, strict=True)
    return sum(part for part, source in pairs if source.yaws[0] == low and not source.is_steep)


def test_a_plan_gives_much_where_faces_are_few_and_keeps_the_missing_poses():
    few, many = (planned((count, 0, 0), 10) for count in (100, 5000))
    assert share(few, 0) > 0.6 and share(many, 0) < 0.05 and few.total() < 0.9
    assert share(many, 0, 9) < 0.001 and share(many, 30, 9) == pytest.approx(share(many, 60, 9))
    assert share(many, 60, 9) > 0.02
    assert planned((17_000,) * 3, 10, KINDS | {"closed eyes"}, (5000, 5000), 5000).total() < 0.01


def test_a_plan_supplies_the_pitch_that_is_missing():
    def steep(plan, sign):
        return sum(
            source.start for source in plan.sources if source.is_steep and sign * source.pitches[0] > 0
        )

    looking_up = planned((3000, 0, 0), n_pitched=(0, 2500))
    assert steep(looking_up, -1) > 10 * steep(looking_up, 1) > 0
    assert "pitched 25-45 down" in str(looking_up) and "2,500 up" in str(looking_up)
    assert not any(source.is_steep for source in planned((3000, 0, 0), max_pitch=20).sources)


def test_without_epochs_nothing_fades():
    plan = planned((100, 10, 0))
    assert plan.shares(0).tolist() == plan.shares(1000).tolist() and "fading" not in str(plan)


def test_sources_are_drawn_at_their_shares():
    plan, rng = planned((900, 100, 0)), np.random.default_rng(0)
    drawn = [plan.draw(0, rng) for _ in range(10_000)]
    counts = [drawn.count(source) / 10_000 for source in (*plan.sources, None)]
    assert counts == pytest.approx([*plan.shares(), 1 - plan.total()], abs=0.01)
