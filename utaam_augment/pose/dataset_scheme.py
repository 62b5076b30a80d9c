"""Deciding which landmark scheme a dataset uses."""

import sys

from ..geometry.schemes import Scheme, SchemeLike
from ..model.utaam import ModelLike, resolve_model
from ..sample.sequences import Samples, spaced_labels, underlying
from .scheme_inference import NoSchemeFound, infer_scheme
from .scheme_matching import MOST_FACES, find_scheme


def settle_scheme(
    dataset: Samples, model: ModelLike, given: SchemeLike, required: bool = True
) -> Scheme | None:
    """Return the ``given`` scheme, or else the dataset's own, a built-in one that fits, or an inferred one.

    The result is None if the model has points of its own. It is also None if the dataset has no points, or
    if no scheme is found and none is ``required``.
    """
    if resolve_model(model).scheme is None:
        return find_scheme(spaced_labels(dataset, MOST_FACES), model, given)
    source = underlying(dataset, 0)[0] if len(dataset) else dataset
    stated = getattr(source, "scheme", None) if given is None else None
    if isinstance(stated, Scheme):
        return stated
    shapes = spaced_labels(dataset, MOST_FACES)
    scheme = find_scheme(shapes, model, given)
    if scheme or not any(map(len, shapes)):
        return scheme
    count = max(map(len, shapes))
    try:
        scheme = infer_scheme(dataset, model=model)
    except NoSchemeFound as error:
        if required:
            raise ValueError(
                f"the faces' {count} points do not lie as in any built-in scheme, and we {error}. Check that "
                "they are x, y in pixels, or describe them with scheme= or --scheme"
            ) from None
        return None
    sides = "one-sided" if scheme.mirror is None else "with a mirror order"
    print(
        f"utaam-augment: no built-in scheme fits these {count} points, so theirs was inferred ({sides}); "
        "`utaam-augment scheme` draws and saves it",
        file=sys.stderr,
    )
    return scheme
