"""The `tanjit` command."""

import signal
import sys

from tanjit import _native


def main() -> int:
    """Runs the command line of this process, and returns the exit status."""
    # Ctrl-C ends the process at once, as it does that of the native command.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["tanjit", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
