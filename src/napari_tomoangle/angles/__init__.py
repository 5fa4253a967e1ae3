"""Angle inference: the pair network, and the joint fit over all views."""
