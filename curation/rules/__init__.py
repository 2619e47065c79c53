"""Rules: saved promotions that keep running on new spans."""
