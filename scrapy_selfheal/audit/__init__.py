"""Sets a crawl's items beside those of the last good crawls. It knows nothing of pages, wrappers or Scrapy.

A `Tally` takes the items as they come, and gives a `Summary`. `judge` sets that beside a `Baseline`, and gives an
`Audit`. `Baseline.after` is what the next crawl is judged by.

A baseline does not grow with the crawl. Its known records are those whose identity has the lowest hashes, so every
crawl and worker picks the same ones. Good crawls also show how much each count varies and how often each field stays
the same, which is why a timestamp may differ. A healed crawl is held to more than others, and a failed one never
becomes the baseline until a person accepts it or edits the spider.
"""
