"""The requests and replies of the span API. The server and the client share them."""
