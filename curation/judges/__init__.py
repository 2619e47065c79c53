"""Judges: a model grades live spans, and a failing verdict becomes a signal."""
