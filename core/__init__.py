"""What every app uses: errors, files, parsing, and helpers for text and the database."""
