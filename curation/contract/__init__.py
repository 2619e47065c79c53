"""The requests and replies of the curation API. The server and the client share them."""
