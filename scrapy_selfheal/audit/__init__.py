"""Sets a crawl's items beside those of the last good crawls. It knows nothing of pages, wrappers or Scrapy.

A `Tally` takes the items as they come, and gives a `Summary`. `judge` sets that beside a `Baseline`, and gives an
`Audit`. `Baseline.after` is what the next crawl is judged by.
"""
