"""Finding signals: the evidence that a span went wrong, whatever its status says."""
