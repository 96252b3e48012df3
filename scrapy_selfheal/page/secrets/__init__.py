"""Finds the secrets in a page, or in any other text. `privacy` masks them.

A secret is told by its name, by its place (a password input, `user:password@`) or by its form (a JSON Web Token, a
cloud provider's key). One that nothing gives away, such as a key that stands only in an address's path, is not found.
"""
