"""Wrappers: path rules, forward and backward rules, content models; how they are induced and applied.

Path rules are the cheapest XPath and CSS that give each field and nothing else: captions, ids and meaningful attributes
are cheap, and generated classes and positions dear. Forward and backward rules serve the paper's scans, and field
models serve slot matching. A repair must reproduce its pages, and keeps the content model that the spider taught, so
that guesses cannot drift it.
"""
