"""The server process: its settings, data folder, wiring, access control and operations."""

import os

# Arrow reads this when it is imported. Its own allocator maps and clears huge pages for each burst
# of spans, which costs ingest a fifth of its speed and 100 MB.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
