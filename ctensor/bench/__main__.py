"""``python -m ctensor.bench``."""

import sys

from ctensor.bench.cli import main

if __name__ == "__main__":
    sys.exit(main())
