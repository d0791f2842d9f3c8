"""The optional kernel: the network's inner loops in C, and the Python that calls them."""
