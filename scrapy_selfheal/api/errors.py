"""How learning and extracting fail."""


class ExampleError(ValueError):
    """Nothing was learned. The message names each example at fault, and the cause."""


class ExtractionError(Exception):
    """A page is unlike the examples, and its items could not be recovered."""
