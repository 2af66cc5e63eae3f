"""The entry point of `//orchestrator:main`, which runs from a source tree, not an installed package."""

import sys
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).absolute().parent
    # Python puts a script's own folder on the path, where our subpackages would hide others of the same name.
    sys.path[:] = [
        str(package.parent),
        *(entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent),
    ]

    from orchestrator.cli.main import main

    main()
