"""When, and how often, a download is tried again."""

#: The seconds to wait before each further attempt.
PAUSES = (0.5, 1.0, 2.0, 4.0)


def is_temporary(status: int) -> bool:
    """Whether an HTTP status means that the server is busy or unwell, and may soon recover."""
    return status in (408, 429) or status >= 500
