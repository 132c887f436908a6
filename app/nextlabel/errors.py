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
    """The request depends on something that may yet come. Try again after `seconds`."""

    def __init__(self, message: str, seconds: float = 5) -> None:
        super().__init__(message)
        self.seconds = seconds


class Unauthorised(NextlabelError):
    """The token is missing or unknown."""


class Forbidden(NextlabelError):
    """The caller is known, but may not do this."""


def is_disk_full(error: BaseException) -> bool:
    """As the system, SQLite, PostgreSQL or a library written in Rust reports it."""
    return any(words in str(error) for words in ("No space left on device", "disk is full", "Disk quota exceeded"))


def printable(message: str) -> str:
    """Messages quote users' text, whose control characters upset terminals, and which PostgreSQL may refuse."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in message[:2000])
