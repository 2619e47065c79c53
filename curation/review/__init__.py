"""Reviewing examples as a team: decisions, the queue, second opinions and agreement."""
