"""Reading and writing model files."""

import math
from typing import Any

import numpy as np

from ..geometry.mesh import Mesh
from ..io.archive import read_archive, write_archive
from ..support.arguments import FilePath
from .multilinear.model import MultilinearModel
from .multilinear.modes import Views
from .multilinear.shape import ShapeTensor
from .multilinear.texture import MAX_TEXTURE_VALUES, TextureTensor
from .multilinear.texture_vector import SIZE_STEP, vector_length

FORMAT_VERSION = 1
_LABELS = ("identities", "illuminations", "expressions")


def write_model(model: MultilinearModel, path: FilePath) -> None:
    mesh, shape, texture = model.mesh, model.shape, model.texture
    meta = {name: getattr(model, name) for name in (*_LABELS, "credit")}
    meta |= dict(standard=bool(model.ibug68), n_points=mesh.n_points, size=mesh.size, step=texture.step)
    arrays = {
        "reference": mesh.reference,
        "triangles": mesh.face_triangles,
        "outline": mesh.outline,
        "mirror": mesh.mirror,
        "expression_textures": model.expression_textures,
        "shading": model.shading,
        "hidden": shape.hidden,
        "shape_core": shape.core,
        **{f"texture_core_{k}": strip for k, strip in enumerate(texture.strips)},
    }
    for name, tensor in ("shape", shape), ("texture", texture):
        arrays |= {f"{name}_mean": tensor.mean, f"{name}_views": tensor.views.angles}
        arrays |= {f"{name}_factor_{mode}": factor for mode, factor in enumerate(tensor.factors)}
    write_archive(path, "model", FORMAT_VERSION, meta, {k: v for k, v in arrays.items() if v is not None})


def read_model(path: FilePath) -> tuple[Any, ...]:
    """Read a model file, and return the fields of its `MultilinearModel` in order."""
    return read_archive(path, "model", FORMAT_VERSION, _checked_fields)


def _checked_fields(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[Any, ...]:
    """Build the fields, checking every shape and index, because the compiled kernels check no bounds."""

    def take(name: str, *shape: int | None, dtype: type = np.float32, below: int | None = None) -> np.ndarray:
        """Get an array of this ``shape``, in which None is any length. Indices must lie ``below`` a limit."""
        array = arrays[name]
        fits = all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=False))
        if array.ndim != len(shape) or not fits or not array.size or np.abs(array).max() > 1e6:
            raise ValueError(f"{name} has the wrong shape or size")
        if below is not None and not 0 <= array.min() <= array.max() < below:
            raise ValueError(f"{name} points past the end of an array")
        return np.ascontiguousarray(array, dtype)

    people, lights, expressions = (tuple(map(str, meta[mode])) for mode in _LABELS)
    height, width = size = int(meta["size"][0]), int(meta["size"][1])
    n_points = int(meta["n_points"])
    reference = take("reference", None, 2, dtype=np.float64)
    n_face = len(reference) - 2 * len(arrays["outline"])
    if min(size) <= 0 or height % SIZE_STEP or width % 8 or not 3 <= n_points <= n_face <= 4000:
        raise ValueError("the mesh or the texture has an impossible size")
    mesh = Mesh(
        reference,
        take("triangles", None, 3, dtype=np.int32, below=n_face),
        take("outline", None, dtype=np.int64, below=n_face),
        n_points,
        size,
        take("mirror", n_face, dtype=np.int64, below=n_face) if "mirror" in arrays else None,
    )
    if len(mesh.face_triangles) > 2 * n_face or (meta["standard"] and n_points != 68):
        raise ValueError("the mesh does not fit its points")

    views = Views(arrays["shape_views"])
    core = take("shape_core", None, None, None, None)
    rows = (None, len(views), len(expressions), 3 * len(reference))
    factors = tuple(take(f"shape_factor_{mode}", rows[mode], core.shape[mode]) for mode in range(4))
    if len(factors[0]) < len(people):
        raise ValueError("some people have no shape")
    mean = take("shape_mean", len(reference), 3)
    shape = ShapeTensor(mean, core, factors, views, take("hidden", len(views), n_points))

    shading = take("shading", len(lights), height // 2, width // 2) if "shading" in arrays else None
    views = Views(arrays["texture_views"])
    counts = (len(people), len(views), len(lights) if shading is None else 1, None)
    factors = tuple(take(f"texture_factor_{mode}", counts[mode], None) for mode in range(4))
    mean = take("texture_mean", vector_length(size))
    if math.prod(max(factor.shape) for factor in factors) * len(mean) > MAX_TEXTURE_VALUES:
        raise ValueError(f"the texture is over the limit of {MAX_TEXTURE_VALUES:,} values")
    strips = tuple(np.ravel(arrays[f"texture_core_{k}"]) for k in range(len(mean) // (8 * width)))
    texture = TextureTensor(mean, strips, float(meta["step"]), factors, views, size)
    # The archive's checksums catch damaged bytes, so one strip is enough to check that the ranks fit.
    texture.rounded_strip(0)

    states = take("expression_textures", len(expressions), dtype=np.int64, below=len(factors[3]))
    ibug68 = bool(meta["standard"])
    credit = str(meta["credit"])
    return mesh, shape, texture, people, lights, expressions, states, ibug68, shading, credit
