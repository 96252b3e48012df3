"""The ways of restoring a changed page, so that its callback can read it."""
