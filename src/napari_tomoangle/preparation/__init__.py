"""From what a detector recorded to line integrals."""
