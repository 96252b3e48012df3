"""The package's logger. Whatever is logged through it has its secrets masked, tracebacks too."""

from __future__ import annotations

import logging
from traceback import format_exception

from .privacy import masked


class MaskedError(Exception):
    """Is logged in the place of an exception that quotes a secret. Its message is the masked traceback."""


def _mask_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = masked(record.getMessage()), ()
    if record.exc_info and (error := record.exc_info[1]):
        traceback = "".join(format_exception(error))
        if (safe := masked(traceback)) != traceback:
            record.exc_info = (MaskedError, MaskedError(safe), None)
    return True


logger = logging.getLogger("scrapy_selfheal")
logger.addFilter(_mask_record)
