"""Files: scans, angle files, images and checkpoints."""
