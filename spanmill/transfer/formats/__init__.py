"""One module for each tool whose files `spanmill import` reads, beyond plain OTLP."""
