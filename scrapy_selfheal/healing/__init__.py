"""What each page means for its page type, and what is done about it. `process` has a page's way, from top to bottom."""
