"""Measurements behind the figures in the docs. Run one with ``python -m benchmarks.NAME``."""

import os
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("UTAAM_DATA", ROOT.parent / "shared" / "data"))
CACHE = ROOT / "benchmarks" / "cache"
FIGURES = ROOT / "docs" / "figures"
