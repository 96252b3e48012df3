"""Learning, extracting and correcting outside a crawl: the `Extractor` class, and the work behind the command."""
