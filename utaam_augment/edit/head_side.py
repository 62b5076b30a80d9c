"""The side of a head that a wide turn brings into view.

A frontal photo holds almost nothing of the ear, the hair behind it, the back of the cheek or the side of the
neck, and a warp can only smear what it has. So these come from a real side view: that of the model's person
who looks most like the photo from the front, in the photo's colours.
"""

from functools import cached_property

import cv2
import numpy as np

from ..model.multilinear.texture_vector import planes_of, unpack
from ..model.utaam import UTAAM
from ..sample.images import on_image
from .colours import colour_match, is_bgr, is_monochrome, lay_over, white_of
from .warp import FaceWarp

_KEPT_LANDMARKS = np.r_[5:12, 17:68]
_KEPT_FOREHEAD = 0.16
"""The photo's own pixels stay inside those landmarks and this far above the brows, in face widths."""
_FEATHER = 0.13
_NECK_FADE = (-0.02, 0.13)
"""The borrowed neck fades out between these distances below the chin."""
_PROBE_TEXELS = 7
_NEAR_SKIN = 0.15


class SideFiller:
    """Lays a borrowed side of the head around a face that has been turned."""

    def __init__(self, model: UTAAM) -> None:
        self.model, self.mesh = model, model.mesh

    def prepare(self) -> None:
        """Unpack the textures now, so that workers forked later share them."""
        if self.model.anatomy.has_whole_heads:
            _ = self._colours

    def __call__(self, out: np.ndarray, window: np.ndarray, warp: FaceWarp) -> None:
        """Change ``out``, the warp of ``window``, in place."""
        model, mesh, yaw = self.model, self.mesh, warp.target.yaw
        view = int(np.abs(model.texture.views.angles[:, 0] - yaw).argmin())
        person, tint = self._best_match(window, warp, view)
        vector = model.texture.slices[person, view, 0, 0].copy()
        matte = planes_of(vector, mesh.size)[1][2]
        cv2.multiply(matte, self._borrowed_share, matte, 1 / 255)
        texture = unpack(vector, mesh.size)
        layer, _ = model.renderer.warp_texture(texture, *warp.whole_head, warp.unit, warp.size)
        lay_over(out, layer, tint, np.float32(white_of(window)))

    def _best_match(self, window: np.ndarray, warp: FaceWarp, view: int) -> tuple[int, np.ndarray]:
        """The person to borrow from, and the (3, 3) matrix from their colours in ``view`` to the photo's."""
        places = warp.before[: self.mesh.n_face].clip(0, np.subtract(warp.size[::-1], 1)).astype(int)
        photo = window[places[:, 1], places[:, 0]].astype(np.float32)
        photo = photo[:, [0, 1, 2] if photo.shape[1] >= 3 else [0, 0, 0]]
        skin, compared = self._probes[warp.target.yaw > 0]
        own_skin = (skin @ photo).clip(min=1e-6)
        pattern = np.sqrt(np.abs(photo)[compared] / own_skin)
        pattern = pattern[:, ::-1] if is_bgr(own_skin) else pattern
        differences = np.square(self._patterns[warp.target.yaw > 0] - pattern).sum(axis=2)
        person = int((differences @ on_image(warp.before[compared], warp.size)).argmin())
        their_skin = skin @ self._colours[person, view]
        return person, colour_match(their_skin, own_skin, is_monochrome(window))

    @cached_property
    def _probes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For a left and a right turn: weights that average the near cheek, and the vertices to compare."""
        mesh, points = self.mesh, self.model.reference_shape
        x, y = mesh.reference[: mesh.n_face].T
        across = (x - points[30, 0]) / np.ptp(points[:, 0])
        inland = ~np.isin(np.arange(mesh.n_face), mesh.outline) & (np.arange(mesh.n_face) >= mesh.n_points)
        cheeks = [inland & (y > points[28, 1]) & (side * across > _NEAR_SKIN) for side in (1, -1)]
        return [(cheek / cheek.sum(), np.flatnonzero(inland)) for cheek in cheeks]

    @cached_property
    def _colours(self) -> np.ndarray:
        """(people, views, face vertices, 3): the RGB around each vertex."""
        slices, mesh = self.model.texture.slices[:, :, 0, 0], self.mesh
        fine, coarse = planes_of(np.arange(slices.shape[-1]), mesh.size)
        steps = np.arange(_PROBE_TEXELS)[::2] - _PROBE_TEXELS // 2
        x, y = np.rint(mesh.reference[: mesh.n_face]).astype(int).T[..., None, None]
        x, y = x + steps, y + steps[:, None]
        columns = np.stack([fine[y, x], *coarse[:2, y // 2, x // 2]], axis=-1)
        means = slices[..., columns].mean(axis=(3, 4)).astype(np.uint8)
        return cv2.cvtColor(means.reshape(1, -1, 3), cv2.COLOR_YCrCb2RGB).reshape(means.shape) + np.float32(1)

    @cached_property
    def _patterns(self) -> list[np.ndarray]:
        """For each side, every person's front view relative to their skin: hair, hair line and beard."""
        fronts = self._colours[:, np.abs(self.model.texture.views.angles[:, 0]).argmin()]
        return [np.sqrt(fronts[:, compared] / (skin @ fronts)[:, None]) for skin, compared in self._probes]

    @cached_property
    def _borrowed_share(self) -> np.ndarray:
        """(H / 2, W / 2) uint8: 0 where the photo stays, and 255 where the side view replaces it."""
        points, (height, width) = self.model.reference_shape, self.mesh.size
        face_width = np.ptp(points[:, 0])
        kept = np.vstack([points[_KEPT_LANDMARKS], points[19:25] - (0, _KEPT_FOREHEAD * face_width)])
        outside = cv2.fillConvexPoly(
            np.ones((height, width), np.uint8), cv2.convexHull(kept.astype(np.int32)), 0
        )
        share = np.clip(cv2.distanceTransform(outside, cv2.DIST_L2, 5) / (_FEATHER * face_width), 0, 1)
        face = cv2.convexHull(self.mesh.reference[self.mesh.outline].astype(np.int32))
        share[cv2.fillConvexPoly(np.zeros_like(outside), face, 1) == 0] = 1
        share *= np.interp((np.arange(height) - points[8, 1]) / face_width, _NECK_FADE, (1, 0))[:, None]
        return cv2.resize(255 * share, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).astype(np.uint8)
