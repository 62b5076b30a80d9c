"""SDM, CCR and dlib on 300-W and AFLW: the tables, the paper's Fig. 8 and the speeds in docs/detectors.md.

A stopped run resumes.
"""

import argparse
import json
import time
from functools import lru_cache, partial

import cv2
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import utaam_augment as ua
from utaam_augment import metrics
from utaam_augment.detectors.features.cropped_faces import crop_faces
from utaam_augment.detectors.recipe import synthetic_sources
from utaam_augment.detectors.trainers import STARTS
from utaam_augment.geometry.boxes import carry_box
from utaam_augment.geometry.similarity import transform_points
from utaam_augment.io.atomic import atomic_write

from . import FIGURES, aflw, w300
from .detectors_dlib import trained_dlib
from .eyes import ratio_errors
from .results import mean_and_deviation, results_folder

RESULTS = results_folder() / "detectors"
METHODS = {
    "real": "SDM (real)",
    "mixed": "SDM (real + synthetic)",
    "ccr": "CCR",
    "auto": 'CCR, "auto"',
    "virtual": "CCR (virtual)",
}
SETS = {"all": "all 2,012", "tenth": "every tenth", "frontal": "the frontal half", "none": "none"}
ROWS = [(name, method) for name in w300.TRAINING_SETS for method in ("real", "mixed", "ccr", "auto")]
ROWS.append(("none", "virtual"))
COLUMNS = [*w300.TEST_SETS, *aflw.GROUPS, "rolled", "closed", "open"]
ROLL = 30


@lru_cache(1)
def sources(training_set, seed):
    """What ``utaam-augment train`` trains on, cropped once for both SDM and CCR, and the seconds it took."""
    real, start = w300.TRAINING_SETS[training_set](), time.process_time()
    synthetic = [crop_faces(source) for source in synthetic_sources(real, seed).values()]
    return crop_faces(real), synthetic, time.process_time() - start


def train(training_set, method, seed):
    """A detector and its CPU seconds, those of reading and making its faces included."""
    start = time.process_time()
    if method == "virtual":
        return ua.train_detector([], seed=seed, progress=False), time.process_time() - start
    real, synthetic, seconds = (
        (w300.TRAINING_SETS[training_set](), [], 0) if method == "real" else sources(training_set, seed)
    )
    kind = {"ccr": ua.CCR, "auto": partial(ua.CCR, weights="auto")}.get(method, ua.SDM)
    start = time.process_time()
    detector = kind(seed, starts=STARTS, progress=False).fit(real, synthetic)
    return detector, seconds + time.process_time() - start


@lru_cache
def grey_faces(test_set):
    faces = w300.TEST_SETS[test_set]()
    return [face | {"image": cv2.cvtColor(face["image"], cv2.COLOR_RGB2GRAY)} for face in faces]


def rolled(face, degrees):
    """The photo rotated about the face, with an upright box that lies on it as before."""
    matrix = cv2.getRotationMatrix2D(face["keypoints"].mean(axis=0).tolist(), degrees, 1)
    points = transform_points(matrix, face["keypoints"])
    image = cv2.warpAffine(face["image"], matrix, face["image"].shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    return {"image": image, "keypoints": points, "box": carry_box(face["box"], face["keypoints"], points)}


def measure(detector):
    """Each test face's error, by column. For rolled faces it is 100 for a failure and otherwise 0."""

    def predict(face):
        return detector.predict(face["image"], face["box"])

    def nme(face):
        return float(metrics.nme(predict(face), face["keypoints"]))

    errors = {name: list(map(nme, grey_faces(name))) for name in w300.TEST_SETS}
    errors |= {
        name: [aflw.box_error(predict(f), f) for f in aflw.group("test", name)] for name in aflw.GROUPS
    }
    faces = [face for name in w300.TEST_SETS for face in grey_faces(name)]
    errors |= ratio_errors(list(map(predict, faces)), [face["keypoints"] for face in faces])
    leaning = (rolled(face, ROLL * (-1) ** k) for k, face in enumerate(grey_faces("common")))
    return errors | {"rolled": [100 * (nme(face) > metrics.THRESHOLD) for face in leaning]}


def result_path(training_set, method, seed):
    return RESULTS / f"{training_set}-{method}-{seed}.json"


def run(training_set, method, seed):
    path = result_path(training_set, method, seed)
    if not path.exists():
        detector, seconds = train(training_set, method, seed)
        result = {"seconds": seconds, "weights": detector.weights_by_yaw.tolist(), **measure(detector)}
        detector.save(path.with_suffix(".npz"))
        with atomic_write(path) as file:
            file.write(json.dumps(result).encode())
        print(path.stem, *(f"{np.mean(result[name]):.2f}" for name in COLUMNS), flush=True)


def table_row(faces, label, runs, baseline):
    cells = []
    for name in COLUMNS:
        means = [np.mean(run[name]) for run in runs]
        cell = mean_and_deviation(means)
        if baseline:
            cell += f" ({np.mean(means) / np.mean([run[name] for run in baseline]) - 1:+.1%})"
        cells.append(cell)
    seconds = np.mean([run["seconds"] for run in runs])
    return f"| {faces} | {label} | {' | '.join(cells)} | {seconds:.0f} | {len(runs)} |"


def draw(results, dlib_result):
    figure = Figure(figsize=(11, 7), layout="constrained")
    for column, training_set in zip(figure.subplots(2, 3).T, w300.TRAINING_SETS, strict=True):
        for axes, test_set, limit in zip(column, w300.TEST_SETS, (8, 20), strict=True):
            runs = {METHODS[method]: results[training_set, method] for method in ("real", "mixed", "ccr")}
            runs |= {"dlib": [dlib_result]} if training_set == "all" else {}
            curves = {name: [run[test_set] for run in seeds] for name, seeds in runs.items() if seeds}
            metrics.draw_ced(axes, curves, limit=limit)
            axes.set_title(f"{test_set}, trained on {SETS[training_set]}", fontsize=10)
    FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURES / "detectors_ced.png", dpi=100)


def prediction_times(predictors):
    """Milliseconds of CPU per face: the best of five rounds that take turns."""
    faces, rounds = grey_faces("common"), {name: [] for name in predictors}
    for _ in range(5):
        for name, predict in predictors.items():
            start = time.process_time()
            for face in faces:
                predict(face["image"], face["box"])
            rounds[name].append(1000 * (time.process_time() - start) / len(faces))
    return {name: min(times) for name, times in rounds.items()}


def report(seeds):
    paths = {row: [result_path(*row, seed) for seed in seeds] for row in ROWS}
    results = {row: [json.loads(p.read_text()) for p in paths[row] if p.exists()] for row in ROWS}
    dlib, seconds = trained_dlib()
    dlib_result = {"seconds": seconds, **measure(dlib)}
    print(
        f"| Real faces | Detector | {' | '.join(COLUMNS)} | Training, s | Seeds |\n"
        + "|---" * (len(COLUMNS) + 4)
        + "|"
    )
    print(table_row(SETS["all"], "dlib", [dlib_result], None))
    for (training_set, method), runs in results.items():
        baseline = results[training_set, "real"] if method in ("mixed", "ccr", "auto") else None
        if runs:
            print(table_row(SETS[training_set], METHODS[method], runs, baseline))
    for (training_set, method), runs in results.items():
        if method == "auto" and runs:
            weights = np.mean([run["weights"] for run in runs], axis=0).T.round(2).tolist()
            print(f"CCR's mean weights by range and stage, {SETS[training_set]}: {weights}")
    draw(results, dlib_result)
    if (path := paths["all", "ccr"][0].with_suffix(".npz")).exists():
        times = prediction_times({"CCR": ua.load_detector(path).predict, "dlib": dlib.shape})
        print("predict:", ", ".join(f"{name} {ms:.2f} ms" for name, ms in times.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS), help="those to train")
    parser.add_argument("--first-seed", type=int, default=0, help="lets two processes share the work")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for seed in range(args.first_seed, args.seeds):
            for training_set, method in ROWS:
                if method in args.methods:
                    run(training_set, method, seed)
        report(range(args.seeds))


if __name__ == "__main__":
    main()
