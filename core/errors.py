"""Faults that a user can mend. Each message says what was found, where, and what was expected."""


class OneHopError(Exception):
    """Base of the errors that are shown to users as they are, without a traceback."""


class InputError(OneHopError, ValueError):
    """A request, an option or a data file is invalid."""


class NotJSONError(InputError):
    """A request's bytes are not JSON."""


class TooLargeError(InputError):
    """A request is past a stated limit."""


class NotFoundError(OneHopError, LookupError):
    """A node, a model or a version does not exist."""


class UnavailableError(OneHopError):
    """The request is fine but cannot be answered now."""


class BundleError(OneHopError):
    """A bundle is incomplete, altered or of an unknown format."""


class DeviceError(OneHopError):
    """The device that was asked for does not work."""


def brief(value: object, limit: int = 60) -> str:
    """A user's value, quoted and cut short for an error message."""
    text = repr(value[: limit + 1] if isinstance(value, str | bytes | list) else value)
    return text if len(text) <= limit else text[:limit] + "..."
