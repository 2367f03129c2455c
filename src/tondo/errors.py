"""The one exception that users are meant to read."""


class TondoError(Exception):
    """A problem that the user can fix. The message names the file, the cause and the remedy."""
