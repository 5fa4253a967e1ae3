"""The joint fit of all views to one curve of moments."""
