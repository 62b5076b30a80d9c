"""The eye aspect ratio, by which drivers' blinks are told."""

import numpy as np

from utaam_augment.model.render.lids import CLOSED_RATIO, eye_aspect_ratio


def ratio_errors(predicted, truth):
    """Each face's error of the ratio, among the ``"closed"`` eyes and the ``"open"``, in hundredths."""
    found, real = (np.array(list(map(eye_aspect_ratio, shapes))) for shapes in (predicted, truth))
    errors, closed = 100 * np.abs(found - real), real < CLOSED_RATIO
    return {"closed": errors[closed].tolist(), "open": errors[~closed].tolist()}
