"""The global search for angles, from many cheap starts."""
