"""Where the rotation axis lies, given the angles."""
