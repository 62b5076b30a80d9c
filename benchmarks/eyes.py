"""The eye aspect ratio, by which drivers' blinks are told."""

import numpy as np

CLOSED = 0.15


def aspect_ratios(shapes):
    """(M,) for (M, 68, 2) shapes: the mean of each eye's opening over its width."""
    eyes = np.asarray(shapes)[:, 36:48].reshape(-1, 2, 6, 2)
    openings = np.linalg.norm(eyes[:, :, [1, 2]] - eyes[:, :, [5, 4]], axis=3).mean(axis=2)
    return (openings / np.linalg.norm(eyes[:, :, 0] - eyes[:, :, 3], axis=2)).mean(axis=1)


def ratio_errors(predicted, truth):
    """Each face's error of the ratio, among the ``"closed"`` eyes and the ``"open"``, in hundredths."""
    real = aspect_ratios(truth)
    errors = 100 * np.abs(aspect_ratios(predicted) - real)
    return {"closed": errors[real < CLOSED].tolist(), "open": errors[real >= CLOSED].tolist()}
