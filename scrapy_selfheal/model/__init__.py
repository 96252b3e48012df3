"""The types that every step of a page's way shares."""
