"""`python -m histosynth`, as torchrun calls it."""

import sys

from histosynth.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
