"""Ties the values of items to their places in a page, and learns how the spider converts them."""
