"""Cell controllers."""
