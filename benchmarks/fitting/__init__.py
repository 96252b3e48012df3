"""Fits the weights of slot matching."""
