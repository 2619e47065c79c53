"""Replaces secrets and personal data with placeholders."""
