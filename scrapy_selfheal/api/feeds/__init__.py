"""Learns from the feed of a good crawl, together with today's pages."""
