"""The brief: what a person or a coding agent needs for one fix, as Markdown and the files that go with it."""
