"""The routes and shapes that exist only so that the Phoenix clients work."""
