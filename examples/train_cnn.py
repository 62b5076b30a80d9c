"""Train a small CNN on 68-point faces, with the usual flat augmentation and new head poses.

python examples/train_cnn.py photos/ [--steps 5000] [--plain]
"""

import argparse
import math

import torch
import torch.nn.functional as F
from torch import nn
from tqdm import tqdm

import utaam_augment as ua
from utaam_augment.geometry.schemes import resolve_scheme

CROP, MARGIN, INPUT = 112, 0.4, 64
MIRROR = resolve_scheme("68").mirror.tolist()


def with_new_poses(real, seed=None, synthetic_share=None):
    """The default recipe: re-posed and virtual faces, the more of them the fewer the real ones."""
    if synthetic_share is None:
        synthetic_share = 0.75 if len(real) < 500 else 0.5
    reposed = ua.ReposedDataset(real, seed=seed)
    virtual = ua.VirtualFaceDataset(size=CROP, margin=MARGIN, seed=seed)
    return ua.MixedDataset(real, [reposed, virtual], synthetic_share, seed=seed)


def network():
    layers = []
    for before, after, stride in (1, 16, 2), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1), (64, 128, 2):
        layers += [
            nn.Conv2d(before, after, 3, stride, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(inplace=True),
        ]
    head = [nn.Flatten(), nn.Linear(128 * 16, 256), nn.BatchNorm1d(256), nn.ReLU(), nn.Linear(256, 136)]
    return nn.Sequential(*layers, *head, nn.Unflatten(1, (68, 2)))


def cut(batch, device, augment):
    """One-channel inputs around the boxes, and their points from -1 to 1."""
    images, points, boxes = (batch[key].to(device) for key in ("image", "keypoints", "box"))
    n, side = len(images), images.shape[1]

    def draw(spread, *shape):
        return augment * spread * (2 * torch.rand(n, *shape, device=device) - 1)

    radius = 0.68 * (boxes[:, 2:] - boxes[:, :2]).mean(1) * draw(0.15).exp()
    centre = (boxes[:, :2] + boxes[:, 2:]) / 2 + radius[:, None] * draw(0.12, 2)
    angle, flip = draw(math.radians(30)), draw(1) < 0
    cos, sin, sign = radius * angle.cos(), radius * angle.sin(), 1 - 2 * flip.float()
    matrix = torch.stack([sign * cos, -sin, centre[:, 0], sign * sin, cos, centre[:, 1]], 1).view(n, 2, 3)
    points = torch.linalg.solve(matrix[..., :2], (points - centre[:, None]).mT).mT
    points = torch.where(flip[:, None, None], points[:, MIRROR], points)

    axis = torch.linspace(-1, 1, INPUT, device=device)
    pixels = torch.stack(
        [*torch.meshgrid(axis, axis, indexing="xy"), torch.ones(INPUT, INPUT, device=device)], -1
    )
    grid = (pixels.view(-1, 3) @ matrix.mT).view(n, INPUT, INPUT, 2) * (2 / (side - 1)) - 1
    green = images[:, None, :, :, 1] / 255
    inputs = ((F.grid_sample(green, grid, align_corners=True) + 0.01).log() * draw(0.5, 1, 1, 1).exp()).exp()
    if augment:
        near = (axis - draw(0.8, 2, 1)).abs() < 0.25 + draw(0.15, 2, 1)
        occluded = near[:, :1, None, :] & near[:, 1:, :, None] & (draw(1, 1, 1, 1) > 0)
        inputs = torch.where(occluded, 0.5 + draw(0.5, 1, 1, 1), inputs)
    return F.instance_norm(inputs), points


def train(dataset, steps=5000, seed=0, workers=0):
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    net = network().to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=steps, pct_start=0.1)
    loader = torch.utils.data.DataLoader(dataset, 32, shuffle=True, drop_last=True, num_workers=workers)

    def batches():
        for epoch in range(steps):
            if hasattr(dataset, "set_epoch"):
                dataset.set_epoch(epoch)
            yield from loader

    for _, batch in zip(tqdm(range(steps), "Training"), batches(), strict=False):
        inputs, points = cut(batch, device, augment=True)
        errors = (0.25 * net(inputs) - points).norm(dim=2).mean(1)
        optimizer.zero_grad()
        (errors * batch.get("weight", torch.ones(())).to(device)).mean().backward()
        optimizer.step()
        schedule.step()
    return net.eval()


@torch.no_grad()
def errors(net, dataset):
    """Each face's mean point error, in percent of the distance between its outer eye corners."""
    found = []
    for batch in torch.utils.data.DataLoader(dataset, 64):
        inputs, points = cut(batch, next(net.parameters()).device, augment=False)
        found.append(
            100
            * (0.25 * net(inputs) - points).norm(dim=2).mean(1)
            / (points[:, 36] - points[:, 45]).norm(dim=1)
        )
    return torch.cat(found).cpu().numpy()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--plain", action="store_true", help="train on the real faces alone")
    args = parser.parse_args()
    faces = list(ua.LandmarkDataset(args.photos, size=CROP, margin=MARGIN))
    held_out, real = faces[::10], [face for k, face in enumerate(faces) if k % 10]
    net = train(real if args.plain else with_new_poses(real), args.steps, workers=args.workers)
    print(f"NME on the held-out tenth: {errors(net, held_out).mean():.2f}")
