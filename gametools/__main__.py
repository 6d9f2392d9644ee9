"""The ``gametools`` command's entry point."""

import sys


def main() -> None:
    try:
        from gametools.cli import app
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # Python would exit with 1, which reads as "violated"
        print(f"internal error: gametools cannot start: {error}. Install it again.", file=sys.stderr)
        sys.exit(70)
    app.main()


if __name__ == "__main__":
    main()
