"""Ties the values of items to their places in a page, and learns how the spider converts them.

A place is a text node, text across inline tags, a part of a text or an attribute. Where a value stands in several, the
one that is consistent across records and pages wins. Arithmetic, counts, replaced words, relative dates and values that
are put together from several fields are not explained.
"""
