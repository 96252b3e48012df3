"""Finds the secrets in a page, or in any other text. `privacy` masks them."""
