"""Django reads its formats from a folder for each language."""
