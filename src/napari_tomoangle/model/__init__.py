"""Plain data: scans, fits, geometry, and sums on the circle."""
