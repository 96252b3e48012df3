"""Recovers the records of a changed page: by the paper's scans, and by slot matching.

The scans judge one string at a time, and short prefixes match in wrong places. Slot matching judges columns:

1. It guesses the records from runs of like strings. A record may be an element, several siblings, or the whole page.
2. The strings at the same place in each record form a slot. A slot read whole, or through a cut, is a column.
3. A rough score keeps a few columns for each field. Each then gets its evidence: content, units, captions, nearby
   names, metadata, remembered values, the scans, the spider's surviving values, and the alignment with old pages.
4. A linear model scores each column against the field being absent. A second pass, with boosted trees on top, adds how
   it stands to the other fields' columns. A third model scores the guess at the records.
5. A value's confidence is the summed probability of the columns that agree on it.

`weights.json` holds the models, and no page text. `benchmarks.fitting` fits them on a corpus in both directions, on
damaged copies of it and on generated sites, and keeps the direction of each piece of evidence.
"""
