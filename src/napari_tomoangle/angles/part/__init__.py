"""Absolute angles of a part whose drawing is known."""
