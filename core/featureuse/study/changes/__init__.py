"""Every change to a study. The pages, the command line and `Study` all call these."""
