"""What scores mean, the decisions taken on them, and how often those are right. Arrays in, results out."""
