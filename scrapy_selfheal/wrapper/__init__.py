"""Wrappers: path rules, forward and backward rules, content models; how they are induced and applied."""
