"""The network and its gradients. Arrays in, arrays out: nothing here knows text."""
