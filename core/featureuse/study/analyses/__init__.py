"""Work beside the audit, whose settings and results are kept in the study."""
