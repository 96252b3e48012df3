"""Chooses samples, induces a wrapper from them, and tries it before it may be promoted."""
