"""The `samefit` command."""

import sys

from samefit import _native


def main() -> None:
    _native.main(sys.argv)


if __name__ == "__main__":
    main()
