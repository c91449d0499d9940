"""The interfaces. Each is a thin layer over the client and the features."""
