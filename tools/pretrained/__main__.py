"""Build the pretrained model from the London Set and the ICT head."""

import argparse
from pathlib import Path

import numpy as np

from utaam_augment.model import storage
from utaam_augment.model.utaam import UTAAM

from .head import ADDED_EXPRESSIONS, Head
from .lights import LIGHTS, shading
from .london import EXPRESSIONS, Photo, read_people
from .shapes import STRANGERS, fit_people, shape_tensor
from .textures import texture_tensor

CREDIT = (
    "Made from the Face Research Lab London Set (DeBruine and Jones 2017, "
    "doi 10.6084/m9.figshare.5047666.v5, CC BY 4.0) and ICT-FaceKit (USC Institute for Creative "
    "Technologies, MIT)."
)


def build(head: Head, photos: dict[str, dict[tuple[int, int], Photo]], strangers: int = STRANGERS) -> UTAAM:
    people = fit_people(head, list(photos.values()))
    return UTAAM(
        mesh=people.layout.mesh,
        shape=shape_tensor(head, people, strangers),
        texture=texture_tensor(people, list(photos.values())),
        identities=tuple(photos),
        illuminations=("studio", *LIGHTS),
        expressions=(*EXPRESSIONS, *ADDED_EXPRESSIONS),
        expression_textures=np.array([0, 1] + [0] * len(ADDED_EXPRESSIONS)),
        ibug68=True,
        shading=shading(head, people.layout),
        credit=CREDIT,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds london/ and ict/")
    parser.add_argument("--out", type=Path, default=Path(storage.__file__).with_name("london.npz"))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth person")
    args = parser.parse_args()
    photos = dict(list(read_people(args.data / "london").items())[:: args.every])
    build(Head(args.data / "ict" / "head.npz"), photos).save(args.out)


if __name__ == "__main__":
    main()
