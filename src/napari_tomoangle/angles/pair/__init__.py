"""The pair networks, MPM and PAE."""
