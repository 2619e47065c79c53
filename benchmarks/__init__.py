"""Timings of real servers, through the interfaces that users call. Every answer is checked."""
