"""The queries that a callback makes: record them, keep a profile of what they give, and replay them."""
