"""Running a study: the table of analyses, their saved results, and the job that computes all that is missing."""
