"""Runs a model's recipe from the command line."""

from argparse import ArgumentParser
from collections.abc import Callable

from crackline.core.errors import CracklineError


def run_recipe(parser: ArgumentParser, train: Callable[..., None]) -> None:
    """Pass each argument by its name, and report bad input without a traceback."""
    try:
        train(**vars(parser.parse_args()))
    except (CracklineError, OSError) as error:
        parser.exit(1, f"{error}\n")
