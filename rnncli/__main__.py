import gc
import sys

from rnncli import accelerate


def main() -> None:
    """Run the `rnncli` command, and exit with its code."""
    accelerate.set_up(sys.argv[1:])  # before NumPy loads
    gc.disable()  # imports make no garbage, and looking for it would slow every start
    try:
        from rnncli.cli import run
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()
    gc.set_threshold(100_000)  # a batch of records is many small objects, and has no cycles
    gc.enable()
    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
