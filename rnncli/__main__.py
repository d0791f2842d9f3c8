import sys


def main() -> None:
    """Run the `rnncli` command, and exit with its code."""
    try:
        from rnncli.cli import run
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
