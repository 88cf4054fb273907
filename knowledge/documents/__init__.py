"""From a file to the chunks that search sees."""
