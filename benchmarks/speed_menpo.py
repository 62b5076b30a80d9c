"""menpofit's side of `speed`, run by its own Python: for each line read, the seconds that one face takes."""

import sys
import time
from pathlib import Path

import menpo.io
import numpy as np
from menpofit.aam import HolisticAAM

paths = sorted(Path(sys.argv[1]).glob("*_neutral_front.jpg"))[:30]
images = [menpo.io.import_image(path).crop_to_landmarks_proportion(0.1) for path in paths]
# A face of this diagonal is as large as ours in a 256 px image.
aam = HolisticAAM(images, diagonal=226, scales=1.0)
rng = np.random.default_rng(0)
for _ in sys.stdin:
    start = time.process_time()
    aam.instance(rng.normal(size=5), rng.normal(size=10))
    print(time.process_time() - start, flush=True)
