"""Alerts: telling people, once, when something starts to go wrong in a project."""
