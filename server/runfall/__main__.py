"""The `runfall` command."""

import gc
import sys

# Imports and batches make objects by the thousand, and few cycles. Full collections stay as frequent.
GC_THRESHOLDS = (10_000, 2, 2)


def main() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    gc.disable()  # until the command is imported
    if "--line" in sys.argv:
        from runfall import status_line

        if options := status_line.options_in(sys.argv[1:]):
            sys.exit(status_line.print_line(*options))

    from runfall import cli

    cli.main()


if __name__ == "__main__":
    main()
