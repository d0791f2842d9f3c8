import sys

from rnncli import accelerate


def main() -> None:
    """Run the `rnncli` command, and exit with its code."""
    accelerate.set_up(sys.argv[1:])  # before NumPy loads
    try:
        from rnncli.cli import run
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
