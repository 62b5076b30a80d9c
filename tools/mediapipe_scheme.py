"""Make the table of MediaPipe Face Mesh's points as mixes of the 68, by running it on virtual faces.

python -m tools.mediapipe_scheme    (needs mediapipe==0.10.21; see tools/test-integrations)
"""

import json
from pathlib import Path

import mediapipe
import numpy as np
from scipy.optimize import linear_sum_assignment

import utaam_augment as ua
from utaam_augment.geometry import scheme_tables
from utaam_augment.geometry.scheme_tables import MIRROR_68
from utaam_augment.pose.landmark_weights import fitted_mix

FACES, SIZE = 1200, 256
SAME = {33: 36, 133: 39, 362: 42, 263: 45, 61: 48, 291: 54, 13: 62, 14: 66}
"""The corners of the eyes and the mouth and the middle of the inner lips, which both layouts have."""
TABLE = Path(scheme_tables.__file__).with_name("mediapipe.json")


def labelled_faces():
    """The mesh of each virtual face and of its mirror image, mirrored back, and the face's own 68 points."""
    faces = ua.VirtualFaceDataset(
        FACES, SIZE, seed=0, yaw=40, pitch=18, occluders=0, camera=False, scheme="300w-lp"
    )
    with mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True, refine_landmarks=True) as mesh:
        for face in faces:
            found = [
                mesh.process(image.copy()).multi_face_landmarks
                for image in (face["image"], face["image"][:, ::-1])
            ]
            if all(found):
                own, flipped = (np.array([(p.x, p.y) for p in one[0].landmark]) * SIZE - 0.5 for one in found)
                yield own, flipped * (-1, 1) + (SIZE - 1, 0), face["keypoints"]


if __name__ == "__main__":
    own, flipped, landmarks = map(np.array, zip(*labelled_faces(), strict=True))
    squares = np.array(
        [np.square(flipped - own[:, [point]]).sum(axis=(0, 2)) for point in range(own.shape[1])]
    )
    mirror = linear_sum_assignment(squares + squares.T)[1]
    mixes = {}
    for point, twin in enumerate(mirror.tolist()):
        if point <= twin:
            # A point and its twin are fitted together, as one point of the faces and of their mirror images.
            places = np.concatenate([own[:, point], own[:, twin] * (-1, 1)])
            mixes[point] = fitted_mix(places, np.concatenate([landmarks, landmarks[:, MIRROR_68] * (-1, 1)]))
            mixes.setdefault(twin, {MIRROR_68[index]: weight for index, weight in mixes[point].items()})
    mixes |= {point: {index: 1.0} for point, index in SAME.items()}
    # The pose is fitted to the point that is nearest to each of the 68, and to its twin.
    nearest = [
        np.linalg.norm(own[:, :468] - landmarks[:, [k]], axis=2).mean(axis=0).argmin() for k in range(68)
    ]
    anchors = {*SAME, *nearest, *mirror[nearest]}
    table = {
        "anchors": {point: mixes[point] for point in sorted(mixes) if point in anchors},
        "estimates": {point: mixes[point] for point in sorted(mixes) if point not in anchors},
        "mirror": mirror.tolist(),
    }
    TABLE.write_text(json.dumps(table, separators=(",", ":")) + "\n")
    weights = ua.Scheme(len(mirror), **table).weights
    errors = np.linalg.norm(weights @ landmarks - own, axis=2) / np.linalg.norm(
        own[:, [33]] - own[:, [263]], axis=2
    )
    print(f"{len(own)} faces; mixes within {errors.mean():.1%} of the eye distance of MediaPipe's points")
