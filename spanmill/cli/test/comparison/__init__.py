"""The report of `spanmill compare`: what it says, and the formats that it is written in."""
