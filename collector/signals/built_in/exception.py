"""`exception` has no detector: queries read it off the span, in `collector.query.sql.signals`."""

from collector.signals.base import BuiltIn

SIGNAL = BuiltIn("exception", "The span's status is ERROR, and not for a pause or a handover.")
