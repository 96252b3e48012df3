"""Learns wrappers from a person's example items, and stores them."""
