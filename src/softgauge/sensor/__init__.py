"""The sensor: its engine, methods, intervals, health, verdict and file."""
