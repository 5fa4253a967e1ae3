"""Choosing the best few views of a binary object."""
