"""The audit: a table in; verdicts, effect sizes and warnings out."""
