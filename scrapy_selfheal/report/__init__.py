"""The HTML report: one file that shows a store to a person."""
