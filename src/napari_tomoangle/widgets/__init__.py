"""The napari plugin. Widgets gather settings, call the library in a worker, and show the result."""
