"""The entry point of the ``adambounds`` process."""

import gc
import sys


def run() -> None:
    # Most commands are short, and would spend a fifth of their time collecting garbage among their imports.
    gc.set_threshold(100_000)
    from adambounds.cli import main

    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
