"""Learns a repair from pages that are known in their old and their new form, and proves it on them.

1. Old and new records are paired by their facts: texts, dates, figures and addresses, however they are written.
2. Places are proposed where the old texts now stand, each with the simplest rewriting that gives most of them.
3. Each known record scores a place: best for its old value, a little for a new one of the usual form, and worst for
   something else that the old record had. The cheapest place with the best score wins.
4. The known pages are written by the mildest way that gives the located texts. A rule that then fails is dropped.

Known values have two blind spots. On the day of a sale, yesterday's price stands in the struck-out place, so a former
price is never taken for the price. And yesterday's stock is sold out today, so they never prove that a record belongs,
or that a test such as `.in-stock` should pass.
"""
