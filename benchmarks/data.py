"""Where the public data sets are kept. They are not part of the repository."""

import os
from pathlib import Path


def data_dir() -> Path:
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    return Path(os.environ.get("FEEDLOOM_DATA", beside_checkout))
