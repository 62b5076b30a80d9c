"""Loops that never call ``set_epoch``."""

import os

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, RandomSampler, Subset

import utaam_augment as ua


def pictures(loader):
    return [image.numpy().tobytes() for batch in loader for image in batch["image"]]


def virtual(length=8):
    return ua.VirtualFaceDataset(length, size=16, seed=0)


def counting_mix(**more):
    """Its synthetic faces' weight is the epoch."""
    real = [face | {"virtual": False, "synthetic": False} for face in ua.VirtualFaceDataset(8, 48, seed=1)]
    return ua.MixedDataset(real, ua.ReposedDataset(real), synthetic_weight=float, size=16, seed=0, **more)


def epochs_of(loader):
    return {float(weight) for batch in loader for weight in batch["weight"][batch["synthetic"]]}


@pytest.mark.parametrize("wrap", [lambda d: d, lambda d: Subset(d, range(6)), lambda d: ConcatDataset([d])])
@pytest.mark.parametrize("batch_size", [3, None])
def test_each_pass_is_new_and_the_same_for_any_workers(wrap, batch_size):
    runs = []
    for workers in 0, 2:
        loader = DataLoader(wrap(virtual()), batch_size, num_workers=workers)
        runs.append([[batch["image"].numpy().tobytes() for batch in loader] for _ in range(3)])
    assert runs[0] == runs[1] and len({batch for one in runs[0] for batch in one}) == 3 * len(loader)


def test_indexing_stays_pure():
    dataset = virtual()
    before = dataset[2]["image"]
    pictures(DataLoader(dataset, 4)), pictures(DataLoader(dataset, 4))
    assert np.array_equal(dataset[2]["image"], before) and dataset.epoch == 1


def test_a_pass_is_one_epoch_with_any_sampler_and_beside_a_validation_loader():
    mix = counting_mix()
    train, validation = Subset(mix, range(12)), DataLoader(Subset(mix, range(12, 16)), 2)
    loader = DataLoader(train, 5, sampler=RandomSampler(train, True, 64), drop_last=True, num_workers=2)
    for epoch in range(3):
        assert epochs_of(loader) == {epoch}
        epochs_of(validation)


def test_a_schedule_that_has_ended_keeps_its_last_value():
    mix = counting_mix(synthetic_share=lambda epoch: [0.5, 0.25][epoch])
    counts = [int(sum(batch["synthetic"].sum() for batch in DataLoader(mix, 8))) for _ in range(3)]
    assert counts == [8, 4, 4]


@pytest.mark.parametrize("ranks", [2, 4])
def test_every_rank_of_an_unshuffled_sampler_gets_the_mix(ranks):
    mix = counting_mix(length=256)
    for rank in range(ranks):
        flags = [mix[index]["synthetic"] for index in DistributedSampler(mix, ranks, rank, shuffle=False)]
        assert 0.35 < np.mean(flags) < 0.65


def _as_rank(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    loader = DataLoader(virtual(), 4, num_workers=1)
    torch.save(pictures(loader) + pictures(loader), folder / f"{rank}.pt")


def test_ranks_draw_different_faces(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.start_processes(_as_rank, (tmp_path,), nprocs=2, start_method="fork")
    assert len({image for rank in range(2) for image in torch.load(tmp_path / f"{rank}.pt")}) == 32


@pytest.mark.parametrize("loading", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_under_lightning(loading):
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
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, **quiet)
    trainer.fit(Recorder(), DataLoader(counting_mix(), 4, shuffle=True, **loading))
    assert [epochs_of(batches) for batches in seen.values()] == [{0}, {1}, {2}]
    assert len({image for batches in seen.values() for image in pictures(batches)}) == 8 + 3 * 8


def test_a_forked_worker_does_not_use_the_opencv_threads_of_its_parent():
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        settings = {"num_workers": 1, "multiprocessing_context": "fork"}
        loader = DataLoader(virtual(1), collate_fn=lambda _: cv2.getNumThreads(), **settings)
        assert list(loader) == [1] and cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(before)
