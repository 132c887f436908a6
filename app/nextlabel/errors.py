"""Errors whose message is written for the user. Any other exception is a bug."""


class NextlabelError(Exception):
    """Base class."""


class InvalidInput(NextlabelError, ValueError):
    """A file or an argument is wrong."""


class TooLarge(InvalidInput):
    """An input is past a stated limit."""


class NotFound(NextlabelError):
    """The thing asked for does not exist."""


class Conflict(NextlabelError):
    """The request is well formed, but cannot be met in the current state."""


class NotYet(Conflict):
    """The request depends on work that is still under way."""


class Unauthorised(NextlabelError):
    """The token is missing or unknown."""
