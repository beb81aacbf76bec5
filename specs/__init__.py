"""The op library, as YAML specs."""
