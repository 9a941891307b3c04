"""A cell on its own: no controller, no instruments."""
