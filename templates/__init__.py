"""The Jinja templates and C++ headers that generated packages are made from."""
