"""Where the object is in each view, given rough angles: the axis, its lean, drift, and projection matching."""
