"""OPC UA: `source` subscribes to a plant's server, and `publisher` is a server of our own that offers the estimates."""
