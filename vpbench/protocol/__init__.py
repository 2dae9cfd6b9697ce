"""The protocol file: reading it, and loading the data that it names."""
