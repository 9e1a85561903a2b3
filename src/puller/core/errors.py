"""Errors whose text is written for the operator: what failed, why, and what to do."""


class PullerError(Exception):
    pass


class KeyRefused(PullerError):
    """n8n answered 401 or 403."""

    def __init__(self, message: str, status: int = 401) -> None:
        super().__init__(message)
        self.status = status


class Unanswered(PullerError):
    """A request brought no usable answer. The fault may be n8n's, or one execution's."""


class Rejected(Unanswered):
    """n8n answered 400: it does not know a parameter, or cannot read a row."""


class TooLarge(Unanswered):
    """The answer is past the size limit."""


class TooDeep(Unanswered):
    """The answer nests deeper than Python can follow."""
