"""What healthy and healed pages teach, and how that becomes a version.

A healthy crawl needs only samples, reads and the audit's baseline. Wrappers, plans and classifiers are induced from the
samples when a page or a command needs them, or earlier if the budget allows. So a crawl of pages in known mark-up
imports neither NumPy nor scikit-learn. The budget goes to page types that come back, and never rations a changed page.
"""
