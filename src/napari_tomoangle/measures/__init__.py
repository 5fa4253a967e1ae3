"""What can be measured on views and results: noise, support and errors."""
