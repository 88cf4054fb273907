"""What needs queries and search together: why a query failed, what mends it, and the calibration of search."""
