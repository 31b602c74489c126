"""The error that users see as a message, without a traceback."""


class CracklineError(Exception):
    """Something that the user can put right. The text names the cause."""


class NotYetError(CracklineError):
    """The request is sound, and may succeed later."""
