"""Errors that the user can act on. Commands print them without a traceback."""


class MvmwmError(Exception):
    """Every error that is raised on purpose derives from this. Its message names the cause."""


class ConfigError(MvmwmError):
    """A setting, flag or file is not valid."""


class BundleError(MvmwmError):
    """A policy bundle is missing, damaged, partial or too new."""


class RunError(MvmwmError):
    """A training run cannot start or go on."""


class InputError(MvmwmError, ValueError):
    """A frame or an action is not what the policy or the robot takes."""


def too_new(what: str, found: int, known: int) -> str:
    """Return the message for stored data of a later format version."""
    return f"{what} has format {found}, newer than the {known} this release reads; upgrade mvmwm"
