"""One class for each method of reconstruction."""
