"""Physics and control run together under random conditions: what truly happens."""
