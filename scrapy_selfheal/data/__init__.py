"""JSON, as a response or inside a page: what a callback needs of it, where that has gone, and how it is put back."""
