"""Locates a page's records, and decides which of their values the spider is owed."""
