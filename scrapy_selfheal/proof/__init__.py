"""Learns a repair from pages that are known in their old and their new form, and proves it on them."""
