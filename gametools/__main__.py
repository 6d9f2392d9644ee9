"""The ``gametools`` command's entry point."""

import gc
import os
import sys


def _command() -> int:
    from gametools.cli import exits

    gc.set_threshold(10_000)  # the libraries' many objects would be scanned again and again as they load
    try:
        from gametools.cli.app import run
    except (MemoryError, OSError) as error:
        return exits.report(error)
    except Exception as error:
        exits.tell(f"internal error: gametools cannot start: {error}. Install it again.")
        return exits.INTERNAL_ERROR
    code = run(sys.argv[1:])
    exits.drop_unwritten()
    gc.freeze()  # Python would scan them all once more as it exits
    return code


def main() -> None:
    # Commands draw only to files, and Matplotlib cannot be imported under a notebook's backend that is not installed.
    os.environ["MPLBACKEND"] = "agg"
    try:
        from gametools.cli import exits, supervisor

        exits.prepare_streams()
        supervisor.supervise(_command)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
