"""From results to the answer that opens the Results page, the report and `Study.summary`."""
