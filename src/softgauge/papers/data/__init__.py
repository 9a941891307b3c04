"""What the experiments run on: simulated plants, or a user's files."""
