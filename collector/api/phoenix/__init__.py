"""The routes and shapes that exist only so that Phoenix's clients work."""
