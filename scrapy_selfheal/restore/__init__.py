"""Gives a changed page the form that its callback knows: by putting names back, or by rebuilding its records."""
