"""Live traffic: what the assistant told real users."""
