"""Locates a page's records, and decides which of their values the spider is owed.

An edit needs a change in the page that explains it. A value or record that the spider lacks is supplied if it stands in
new mark-up, and left if it stands where it always did, as that is the spider's choice. A value that it has is replaced
only if its column has moved with its header or a person has labelled it; any other change of its source is flagged.
"""
