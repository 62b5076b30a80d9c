"""Fine-tune an ImageNet ResNet-18 on labelled faces, with the usual flat augmentation and new head poses.

python examples/train_resnet.py photos/ [--steps 6000] [--plain] [--bfloat16]

It needs ``pip install huggingface-hub safetensors``, and downloads timm/resnet18.a1_in1k (47 MB) once.
"""

import argparse
import itertools

import albumentations as A
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
from tqdm import tqdm

import utaam_augment as ua

INPUT, INPUT_MARGIN = 80, 0.15
CROP, MARGIN = 104, 0.345
"""A crop has the input's scale, and room to rotate."""
STRIDE, BATCH = 8, 16
BACKBONE_RATE, HEAD_RATE, WEIGHT_DECAY = 1.6e-2, 2.4e-3, 0.05
"""These ImageNet weights are large, about 0.25 each, so a usual learning rate barely moves them."""
HEATMAP_WEIGHT = 2
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def flat_augmentation(*first):
    steps = [
        *first,
        A.HorizontalFlip(),
        A.Affine(rotate=(-30, 30), scale=(0.8, 1.2), keep_ratio=True, translate_percent=(-0.06, 0.06), p=1),
        A.CenterCrop(INPUT, INPUT),
        A.ColorJitter(0.4, 0.4, 0.4, 0.05, p=0.7),
        A.GaussianBlur(sigma_limit=(0.4, 1.2), p=0.2),
        A.CoarseDropout((1, 1), (0.15, 0.4), (0.15, 0.4), fill="random_uniform", p=0.4),
    ]
    return A.Compose(steps, keypoint_params=A.KeypointParams("xy", remove_invisible=False))


def training_set(real, seed, plain=False, transform=None, **options):
    """The real faces with new poses among them or, if ``plain``, only cropped and transformed alike."""
    settings = {"size": CROP, "margin": MARGIN, "transform": transform or flat_augmentation(), "seed": seed}
    if plain:
        return ua.MixedDataset(real, [real], synthetic_share=0, **settings)
    return ua.AugmentedDataset(real, **settings, **options)


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
        self.downsample = nn.Sequential(*shortcut * (stride > 1))

    def forward(self, x):
        return F.relu_(self.bn2(self.conv2(F.relu_(self.bn1(self.conv1(x))))) + self.downsample(x))


class Network(nn.Module):
    """ResNet-18 through its third stage, the first frozen, with a heatmap and offsets for each point."""

    def __init__(self, n_points, pretrained=True):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(Block(before, after), Block(after, after))
            for before, after in [(64, 64), (64, 128), (128, 256)]
        )
        if pretrained:
            from huggingface_hub import hf_hub_download
            from safetensors.torch import load_file

            weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
            self.load_state_dict({name: weights[name] for name in self.state_dict()})
        self.head = nn.Conv2d(128 + 256, 3 * n_points, 1)
        nn.init.normal_(self.head.weight, std=1e-3)
        centres = STRIDE * torch.arange(INPUT // STRIDE) + (STRIDE - 1) / 2
        self.register_buffer("cells", torch.stack(torch.meshgrid(centres, centres, indexing="xy")).flatten(1))
        self.register_buffer("mean", MEAN.clone())
        self.register_buffer("deviation", DEVIATION.clone())

    def forward(self, images, bfloat16=False):
        """(B, N, 2) points and (B, N, cells) log heatmaps, from (B, H, W, 3) uint8."""
        x = (images.permute(0, 3, 1, 2) / 255 - self.mean) / self.deviation
        with torch.no_grad():
            x = F.max_pool2d(F.relu_(self.bn1.eval()(self.conv1(x))), 3, 2, 1)
        # The head stays in float32, since bfloat16 is too coarse for coordinates.
        with torch.autocast(x.device.type, torch.bfloat16, enabled=bfloat16):
            with torch.no_grad():
                first = self.layer1.eval()(x)
            second = self.layer2(first)
            third = self.layer3(second)
        third = F.interpolate(third.float(), scale_factor=2, mode="bilinear")
        maps = self.head(torch.cat([second.float(), third], 1)).flatten(2).unflatten(1, (-1, 3))
        heat = maps[:, :, 0].log_softmax(-1)
        return (heat.exp()[:, :, None] * (self.cells + STRIDE * maps[:, :, 1:])).sum(-1), heat


def loss(net, images, truth, bfloat16=False):
    labelled = truth.isfinite().all(-1)
    points, heat = net(images, bfloat16)
    truth = truth.nan_to_num()
    target = (-(truth[..., None] - net.cells).square().sum(2) / (STRIDE**2 / 2)).softmax(-1)
    return ((points - truth).norm(dim=-1) - HEATMAP_WEIGHT * (target * heat).sum(-1))[labelled].mean()


def train(dataset, steps=6000, seed=0, workers=0, pretrained=True, bfloat16=False):
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    net = Network(len(dataset[0]["keypoints"]), pretrained).to(device, memory_format=torch.channels_last)
    backbone = [*net.layer2.parameters(), *net.layer3.parameters()]
    groups, rates = [{"params": backbone}, {"params": net.head.parameters()}], [BACKBONE_RATE, HEAD_RATE]
    optimizer = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rates, total_steps=steps, pct_start=0.1)
    loader = DataLoader(
        dataset, BATCH, True, drop_last=True, num_workers=workers, persistent_workers=workers > 0
    )
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    for _, batch in zip(tqdm(range(steps), "Training"), batches, strict=False):
        optimizer.zero_grad()
        loss(net, batch["image"].to(device), batch["keypoints"].to(device), bfloat16).backward()
        optimizer.step()
        schedule.step()
    return net.eval()


@torch.no_grad()
def predict(net, images):
    """(B, N, 2) points in (B, INPUT, INPUT, 3) crops that have `INPUT_MARGIN` around their faces."""
    parts = torch.as_tensor(images).split(64)
    return torch.cat([net(part.to(net.cells.device))[0] for part in parts]).cpu().numpy()


if __name__ == "__main__":
    from utaam_augment import metrics

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--plain", action="store_true", help="train on the real faces alone")
    parser.add_argument("--scratch", action="store_true", help="start from random weights, with no download")
    parser.add_argument("--bfloat16", action="store_true", help="faster on hardware that has it")
    args = parser.parse_args()
    faces = list(ua.LandmarkDataset(args.photos, size=2 * CROP, margin=0.7))
    dataset = training_set([face for k, face in enumerate(faces) if k % 10], 0, args.plain)
    net = train(
        dataset, args.steps, workers=args.workers, pretrained=not args.scratch, bfloat16=args.bfloat16
    )
    crops = ua.LandmarkDataset(args.photos, size=INPUT, margin=INPUT_MARGIN)
    held_out = torch.utils.data.default_collate([crops[k] for k in range(0, len(crops), 10)])
    errors = metrics.nme(predict(net, held_out["image"]), held_out["keypoints"].numpy(), "box")
    print(f"Error on the held-out tenth, in percent of the box's diagonal: {errors.mean():.2f}")
