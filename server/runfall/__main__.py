"""The `runfall` command."""

import gc
import io
import sys

# Imports and batches make objects by the thousand, and few cycles. Full collections stay as frequent.
GC_THRESHOLDS = (10_000, 2, 2)


def main() -> None:
    _print_any_text()
    gc.set_threshold(*GC_THRESHOLDS)
    gc.disable()  # until the command is imported
    if "--line" in sys.argv:
        from runfall import status_line

        if options := status_line.options_in(sys.argv[1:]):
            sys.exit(status_line.print_line(*options))

    from runfall import cli

    cli.main()


def _print_any_text() -> None:
    """Windows gives pipes and files a legacy code page, in which most text is an error. They get UTF-8."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")


if __name__ == "__main__":
    main()
