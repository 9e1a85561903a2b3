"""Where sql/, migrations/ and examples/ are: in the package in a wheel, beside it in a clone."""

from pathlib import Path

PACKAGE = Path(__file__).parent
ROOT = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]
