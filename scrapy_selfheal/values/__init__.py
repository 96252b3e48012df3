"""The values of items: their fields, their stored form, and the conversions that make them of a page's text."""
