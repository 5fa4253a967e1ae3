"""From views with known angles to a slice: SART, FBP, the INR, and binary reconstruction."""
