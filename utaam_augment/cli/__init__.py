"""The ``utaam-augment`` command. Each subcommand is a module with ``add_arguments`` and ``run``."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__
from . import augment, build, check, evaluate, generate, info, predict, preview, scheme, train

COMMANDS = (generate, augment, preview, check, scheme, train, predict, evaluate, build, info)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"utaam-augment: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and report any error as one line on standard error.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program's name. The default is ``sys.argv[1:]``.

    Returns
    -------
    int
        The exit status: 0 on success, 1 after an error, 130 after Ctrl-C.

    Examples
    --------
    >>> main(["info", "no-such-folder"])
    1
    """
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
    parser = _Parser(prog="utaam-augment", description="New head poses with exact labels.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        summary = (module.__doc__ or "").strip().splitlines()[0]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            args.run(args)
    except (ValueError, OSError, MemoryError) as error:
        reason = " ".join(str(error).splitlines()) or "out of memory"
        print(f"utaam-augment {args.command}: error: {reason}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"utaam-augment {args.command}: interrupted", file=sys.stderr)
        return 130
    return 0
