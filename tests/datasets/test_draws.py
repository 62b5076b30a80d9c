"""No training loop repeats a draw, a run repeats, and a schedule follows the items served."""

import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Subset,
)

import utaam_augment as ua

WORKERS = pytest.mark.parametrize("workers", [0, 2])


def pictures(loader):
    return [image.numpy().tobytes() for batch in loader for image in batch["image"]]


def passes(loader, count=3):
    return [picture for _ in range(count) for picture in pictures(loader)]


def all_differ(items, count):
    return len(set(items)) == len(items) == count


def virtual(length=8, seed=0):
    return ua.VirtualFaceDataset(length, size=16, seed=seed)


@pytest.fixture(scope="module")
def real():
    return [(face["image"], face["keypoints"]) for face in ua.VirtualFaceDataset(8, 48, seed=1)]


def counting_mix(real, **more):
    """Its synthetic faces' weight is the epoch."""
    return ua.MixedDataset(real, ua.ReposedDataset(real), synthetic_weight=float, size=16, seed=0, **more)


def epochs_of(batches):
    return {float(weight) for batch in batches for weight in batch["weight"][batch["synthetic"]]}


def rotation():
    keypoints = A.KeypointParams("xy", remove_invisible=False)
    return A.Compose([A.Affine(rotate=(-90, 90), scale=(0.5, 1.5), p=1)], keypoint_params=keypoints)


def plain(real, transform, seed=0):
    return ua.MixedDataset(real, [real], 0, transform=transform, seed=seed)


class Wrapper(Dataset):
    """It reads each item's keys apart."""

    def __init__(self, inner):
        self.inner = inner

    def __len__(self):
        return len(self.inner)

    def __getitem__(self, index):
        return {key: self.inner[index][key] for key in ("image", "keypoints")}


class Endless(IterableDataset):
    def __init__(self, inner):
        self.inner = inner

    def __iter__(self):
        for index in itertools.cycle([0, 0, 1]):
            yield {"image": self.inner[index]["image"], "keypoints": self.inner[index]["keypoints"]}


@pytest.mark.parametrize(
    "wrap", [lambda d: d, lambda d: Subset(d, range(8)), lambda d: ConcatDataset([d]), Wrapper]
)
@pytest.mark.parametrize("batch_size", [1, None])
@WORKERS
def test_each_pass_is_new_and_a_run_repeats(wrap, batch_size, workers):
    def run():
        torch.manual_seed(0)
        loader = DataLoader(wrap(virtual()), batch_size, num_workers=workers)
        return [batch["image"].numpy().tobytes() for _ in range(3) for batch in loader]

    assert all_differ(first := run(), 24) and first == run()


@WORKERS
@pytest.mark.parametrize("epoch", [None, 4])
def test_a_sampler_of_many_rounds_and_an_endless_loop_repeat_nothing(workers, epoch):
    dataset = virtual(4)
    if epoch:
        dataset.set_epoch(epoch)
    rounds = DataLoader(dataset, 4, sampler=RandomSampler(dataset, True, 24), num_workers=workers)
    endless = DataLoader(Endless(dataset), 4, num_workers=workers)
    assert all_differ(pictures(rounds) + pictures(itertools.islice(endless, 6)), 48)


@WORKERS
def test_a_dataset_that_is_rebuilt_for_each_epoch_repeats_nothing(workers):
    assert all_differ([p for _ in range(3) for p in pictures(DataLoader(virtual(), num_workers=workers))], 24)


@WORKERS
def test_a_loop_that_seeds_torch_alike_for_each_pass_repeats_nothing(workers):
    loader = DataLoader(virtual(), 2, num_workers=workers)
    assert all_differ([p for _ in range(3) for p in torch.manual_seed(0) and pictures(loader)], 24)


@WORKERS
def test_a_run_that_is_resumed_with_one_call_goes_on_with_new_draws(workers):
    def run(start):
        torch.manual_seed(0)
        dataset = virtual()
        dataset.set_epoch(start)
        return passes(DataLoader(dataset, 4, num_workers=workers))

    assert all_differ(run(0) + run(3), 48)


def test_after_set_epoch_a_first_reading_depends_on_no_loader():
    def first(epoch, **loading):
        dataset = virtual()
        loader = DataLoader(dataset, **loading)
        pictures(loader)
        dataset.set_epoch(epoch)
        return sorted(pictures(loader)), sorted(item["image"].tobytes() for item in dataset)

    read, indexed = first(2, batch_size=3)
    assert read == indexed == first(2, shuffle=True, num_workers=2, persistent_workers=True)[0]
    assert not set(read) & set(first(3)[0])


def test_a_wrapped_datasets_own_seed_freezes_nothing(real):
    mix = ua.MixedDataset(real, virtual(2), 1, seed=0, length=8, match_labels=False)
    mix.set_epoch(0)
    assert all_differ(passes(DataLoader(mix, 4)), 24)


@WORKERS
@pytest.mark.parametrize("wrap", [Wrapper, Endless])
def test_keys_that_the_users_code_reads_apart_belong_together(real, workers, wrap):
    def shifted(image, keypoints):
        shift = random.randrange(200)
        return {"image": np.full_like(image, shift), "keypoints": keypoints - keypoints[0] + shift}

    for batch in itertools.islice(DataLoader(wrap(plain(real, shifted)), 4, num_workers=workers), 2):
        assert batch["image"][:, 0, 0, 0].tolist() == batch["keypoints"][:, 0, 0].tolist()


def test_a_look_that_sees_nothing_gives_fresh_draws(monkeypatch):
    monkeypatch.setattr("inspect.currentframe", lambda: None)
    assert all_differ(passes(DataLoader(virtual(), 4)), 24)


def test_indexing_stays_pure():
    dataset = virtual()
    before = dataset[2]["image"]
    passes(DataLoader(dataset, 4), 2)
    assert np.array_equal(dataset[2]["image"], before) and dataset.epoch == 1


@WORKERS
@pytest.mark.parametrize("seed", [None, 0])
def test_nothing_thaws_a_frozen_dataset_and_it_freezes_no_other(real, workers, seed):
    shared = plain(real, rotation(), seed)
    validation = ua.ReposedDataset(Wrapper(Subset(shared, [0, 1])), 2, seed=seed)
    assert validation.freeze() is validation
    loader = DataLoader(validation, 2, num_workers=workers)
    first = pictures(loader)
    for dataset in validation, ua.ReposedDataset(validation):
        dataset.set_epoch(3)
    assert pictures(loader) == first == [item["image"].tobytes() for item in validation]
    assert all_differ(passes(DataLoader(Subset(shared, range(2, 8)), 2, num_workers=workers)), 18)


def test_set_epoch_reaches_a_wrapped_dataset_of_the_users(real):
    inner = Wrapper([{"image": image, "keypoints": points} for image, points in real])
    epochs = []
    inner.set_epoch = epochs.append
    ua.ReposedDataset(ua.ReposedDataset(Subset(inner, [0, 1]))).set_epoch(7)
    assert epochs == [7]


class Holder:
    def __init__(self):
        self.steps = {"flat": [rotation()]}

    def __call__(self, image, keypoints):
        return self.steps["flat"][0](image=image, keypoints=keypoints)


ROTATION = rotation()


def closure():
    pipeline = rotation()
    return lambda image, keypoints: pipeline(image=image, keypoints=keypoints)


def with_numpy(image, keypoints):
    return {"image": image + np.random.randint(0, 9, image.shape, np.uint8), "keypoints": keypoints}  # noqa: NPY002


@pytest.mark.parametrize(
    "make", [rotation, closure, Holder, lambda: lambda **data: ROTATION(**data), lambda: with_numpy]
)
@pytest.mark.parametrize("seed", [None, 0])
def test_any_transform_follows_the_datasets_draws(real, make, seed):
    dataset = plain(real, make(), seed)
    assert all_differ(passes(DataLoader(dataset, 2, num_workers=2)), 24)
    assert np.array_equal(dataset[0]["image"], dataset[0]["image"]) == (seed is not None)


@pytest.mark.parametrize("wrap", [lambda steps: steps, lambda steps: lambda **data: steps(**data)])
def test_the_users_compose_is_left_as_it_was(real, wrap):
    def pipeline():
        steps = [
            A.ElasticTransform(keypoint_remapping_method="direct", p=1),
            A.Resize(30, 30),
            A.HorizontalFlip(),
        ]
        return A.Compose(steps, keypoint_params=A.KeypointParams("xy", remove_invisible=False), seed=4)

    used, unused = pipeline(), pipeline()
    faces = [{"image": image, "keypoints": points, "hair": image[..., 0]} for image, points in real]
    list(plain(faces, wrap(used)))
    assert A.to_dict(used) == A.to_dict(unused)
    image, points = real[0]
    for _ in range(3):
        one, other = (steps(image=image, keypoints=points) for steps in (used, unused))
        assert np.array_equal(one["image"], other["image"])
        assert np.array_equal(one["keypoints"], other["keypoints"])


@pytest.mark.parametrize("make", [rotation, closure])
def test_threads_get_the_same_items(real, make):
    dataset = ua.AugmentedDataset(real * 5, 48, make(), seed=0)
    expected = [item["image"].tobytes() for item in dataset]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda k: dataset[k % 40]["image"].tobytes(), range(120))) == 3 * expected


@WORKERS
def test_a_schedule_follows_the_items_served(real, workers):
    mix = counting_mix(real)
    loader = DataLoader(mix, 4, num_workers=workers)
    assert [epochs_of(loader) for _ in range(3)] == [{0}, {1}, {2}]
    mix.set_epoch(6)
    assert [epochs_of(loader) for _ in range(2)] == [{6}, {7}]


def test_peeking_at_batches_does_not_move_a_schedule(real):
    mix = counting_mix(real, length=160)
    loader = DataLoader(mix, 8)
    assert epochs_of(next(iter(loader)) for _ in range(8)) == {0} and mix.epoch == 0


def test_a_schedule_that_has_ended_keeps_its_last_value(real):
    mix = counting_mix(real, synthetic_share=lambda epoch: [0.5, 0.25][epoch])
    counts = [int(sum(batch["synthetic"].sum() for batch in DataLoader(mix, 8))) for _ in range(3)]
    assert counts == [8, 4, 4]


@pytest.mark.parametrize("ranks", [2, 4])
def test_every_rank_of_an_unshuffled_sampler_gets_the_mix(real, ranks):
    mix = counting_mix(real, length=256)
    for rank in range(ranks):
        flags = [mix[index]["synthetic"] for index in DistributedSampler(mix, ranks, rank, shuffle=False)]
        assert 0.35 < np.mean(flags) < 0.65


def _as_rank(rank, folder, dataset):
    torch.distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    torch.manual_seed(0)
    loader = DataLoader(dataset, 4, num_workers=1)
    seen = pictures(loader)
    dataset.set_epoch(1)
    torch.save((seen, pictures(loader), [item["image"].tobytes() for item in dataset]), folder / f"{rank}.pt")


def test_ranks_draw_different_faces(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.start_processes(_as_rank, (tmp_path, virtual()), nprocs=2, start_method="fork")
    results = [torch.load(tmp_path / f"{rank}.pt") for rank in range(2)]
    assert all_differ([picture for before, after, _ in results for picture in before + after], 32)
    assert all(after == indexed for _, after, indexed in results)


@pytest.mark.parametrize("loading", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_lightning_goes_on_after_a_checkpoint(real, loading, tmp_path):
    import lightning

    seen = {}

    class Recorder(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.value = torch.nn.Parameter(torch.zeros(()))

        def training_step(self, batch):
            seen.setdefault(self.current_epoch, []).append(batch)
            return self.value**2

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    for epochs, checkpoint in (2, None), (4, tmp_path / "last.ckpt"):
        torch.manual_seed(0)
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=epochs, **quiet)
        trainer.fit(
            Recorder(), DataLoader(counting_mix(real), 4, shuffle=True, **loading), ckpt_path=checkpoint
        )
        trainer.save_checkpoint(tmp_path / "last.ckpt")
    assert [epochs_of(batches) for batches in seen.values()] == [{0}, {1}, {2}, {3}]
    assert len({image for batches in seen.values() for image in pictures(batches)}) == 8 + 4 * 8


def test_many_datasets_reach_a_spawned_worker_through_a_few_file_descriptors(real):
    whole = ConcatDataset([plain(real[:1], None) for _ in range(300)])
    loader = DataLoader(whole, 100, num_workers=1, multiprocessing_context="forkserver")
    assert len(pictures(loader)) == 300


def test_a_forked_worker_does_not_use_the_opencv_threads_of_its_parent():
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        settings = {"num_workers": 1, "multiprocessing_context": "fork"}
        loader = DataLoader(virtual(1), collate_fn=lambda _: cv2.getNumThreads(), **settings)
        assert list(loader) == [1] and cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(before)


def textures_first_byte(batch):
    return int(ua.load_pretrained().texture.slices.flat[0])


def test_a_spawned_worker_reads_the_very_memory_of_the_model():
    dataset = ua.VirtualFaceDataset(1, size=32, seed=0)
    before = dataset[0]["image"]
    settings = {"multiprocessing_context": "spawn", "persistent_workers": True}
    loader = DataLoader(dataset, num_workers=1, collate_fn=textures_first_byte, **settings)
    (first,) = loader
    slices = ua.load_pretrained().texture.slices
    slices.flat[0] ^= 1
    try:
        assert list(loader) == [first ^ 1]
    finally:
        slices.flat[0] ^= 1
    assert np.array_equal(dataset[0]["image"], before)
