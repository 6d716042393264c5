"""The error that the command reports in one line."""


class UsageError(Exception):
    """The command cannot do what it was asked, for a reason that the user can mend."""
