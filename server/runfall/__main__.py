"""The `runfall` command."""

import sys


def main() -> None:
    if "--line" in sys.argv:
        from runfall import status_line

        if options := status_line.options_in(sys.argv[1:]):
            sys.exit(status_line.print_line(*options))

    from runfall import cli

    cli.main()


if __name__ == "__main__":
    main()
