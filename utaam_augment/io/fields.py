"""Work out what the extra fields of an annotation file describe."""

from dataclasses import replace

from ..sample.keys import GEOMETRY, LANDMARKS, PER_POINT, PLACE, POINTS, VISIBILITY, Describes, Keys
from ..support.arguments import shortened
from .annotations import Annotations
from .face import Field
from .formats.registry import REGISTRY


def judge_fields(found: Annotations, describes: Describes = None) -> tuple[Keys, list[str]]:
    """Give each extra field a role, and list the fields that a writer must drop from a moved face.

    That list is also stored in each record, as ``stale``.
    """
    firsts: dict[str, Field] = {}
    if found.format in REGISTRY:
        for face in found.records:
            for name, value in REGISTRY[found.format].fields(face, found.header).items():
                firsts.setdefault(name, value)
    if unknown := set(describes or ()) - set(firsts):
        raise ValueError(f"{found.path} has no field {min(unknown)!r}; its own are {shortened([*firsts])}")
    values = {name: first.value for name, first in firsts.items()}
    known = {name: first.role for name, first in firsts.items() if first.role}
    keys = Keys(values, found.faces[0].keypoints, describes, known)
    stale = keys.having(GEOMETRY, PLACE, PER_POINT, LANDMARKS, POINTS, VISIBILITY)
    names = frozenset(stale)
    found.change_records(lambda face: replace(face, stale=names))
    return keys, stale
