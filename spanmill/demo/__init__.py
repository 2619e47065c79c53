"""`spanmill demo`: a sample agent, and a walk through the whole loop on its traces."""
