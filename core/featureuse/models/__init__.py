"""Networks: their weights, their preprocessing, their predictions and how good these are."""
