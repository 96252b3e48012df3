"""The ways of restoring a changed page, so that its callback can read it.

These rules hold for all of them:

- An edit is not made unless the queries that it is not meant for, the HTML of the elements that the callback takes, and
  its patterns for the response's text all give the same before and after it.
- A query that still matches is not second-guessed. The few corrections are those of pure form. Split prices, new
  captions, rows that changed places and columns that may take turns (months, ranks) are only flagged.
- A text gets its old form only if it reads back as the same value, and loses no word, unit or time of day.
- Grafted mark-up holds only the names and texts that the spider's queries spell out, so no old value can leak.
- A way after which the callback raised or gave nothing makes room for another on the next such page.
- A repair's edit that has given the same as full restoring on several pages is repeated on their like, unjudged.
"""
