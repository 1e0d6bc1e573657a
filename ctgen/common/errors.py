"""The errors that a user can cause, as opposed to bugs."""


class CtgenError(Exception):
    """Its message is one or two lines that name the file, the location and the remedy."""

    exit_status = 2


class InputError(CtgenError):
    """Bad input or usage."""


class CheckFailed(CtgenError):
    """The input was understood, but a check on it failed."""

    exit_status = 1
