"""Networks whose weights are the state of a filter, so that they learn from each new result."""
