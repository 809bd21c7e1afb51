"""Finding files, and reading their bytes, their text and their JSON."""
