"""Expected errors. Each message is a sentence that names the cause and the remedy."""


class Failure(Exception):
    """The job cannot be done: bad input, a damaged store, a dead server. Exit status 1."""


class UsageError(Failure):
    """An option or a setting is wrong. Exit status 2."""
