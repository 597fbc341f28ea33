"""Makes `python -m training_operator` the `training-operator` command."""

import sys

from training_operator.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
