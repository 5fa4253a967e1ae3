"""From views with known angles to a slice: what each slice's data calls for, and the methods that solve it."""
