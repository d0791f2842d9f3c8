"""Using a trained model: scoring, writing, labelling and tracing."""
