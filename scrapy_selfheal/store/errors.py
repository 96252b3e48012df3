"""How a store fails. Messages name the cause and the place, and never hold a password."""


class StoreError(Exception):
    """A store could not do what was asked."""


class StoreUnavailable(StoreError):
    """It may work later: the disk is full or read-only, a server is away, or a lock is held for too long."""


class StoreCorrupt(StoreError):
    """Stored content is truncated, edited or missing."""


class StoreTooNew(StoreError):
    """A later release wrote this, in a format that this one does not know."""
