"""The filter language: text to a typed tree, and the tree to SQL."""
