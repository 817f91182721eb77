"""The `samefit` command."""

import signal
import sys

from samefit import _native


def main() -> int:
    # The command handles Ctrl-C itself, and Python's handler would raise once it returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
