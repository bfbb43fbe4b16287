"""Several models beside each other. These only read the study, and are not saved."""
