"""Exact keypoints under albumentations' elastic, grid and optical distortions.

Its own two methods round a point to a pixel, and either drop it or clip it to the image.
"""

from typing import Any

import cv2
import numpy as np

_SEARCH_STRIDE = 4
_STEPS, _DAMPING = 25, 0.6


def make_exact(transform: Any) -> None:
    """Have every distortion in a pipeline move its keypoints by `remapped`."""
    for member in getattr(transform, "transforms", ()):
        make_exact(member)
    if hasattr(transform, "keypoint_remapping_method"):
        transform._key2func["keypoints"] = remapped


def remapped(keypoints: np.ndarray, map_x: np.ndarray, map_y: np.ndarray, **_: Any) -> np.ndarray:
    """The (N, 2 or more) rows at the places whose source, by ``cv2.remap``'s maps, they are."""
    if not len(keypoints):
        return keypoints
    wanted, maps = keypoints[:, :2].astype(np.float32), np.dstack([map_x, map_y]).astype(np.float32)
    coarse = maps[::_SEARCH_STRIDE, ::_SEARCH_STRIDE]
    nearest = np.abs(coarse.view(np.complex64).ravel() - (wanted @ (1, 1j))[:, None]).argmin(axis=1)
    places = _SEARCH_STRIDE * np.column_stack(np.unravel_index(nearest, coarse.shape[:2])[::-1])
    for _step in range(_STEPS):
        # Past the image's edge, the shift at the edge goes on.
        inside = places.clip(0, np.subtract(maps.shape[1::-1], 1)).astype(np.float32)
        sources = cv2.remap(maps, inside[None], None, cv2.INTER_LINEAR)[0] + places - inside
        places = places + _DAMPING * (wanted - sources)
    return np.column_stack([places, keypoints[:, 2:]]).astype(keypoints.dtype)
