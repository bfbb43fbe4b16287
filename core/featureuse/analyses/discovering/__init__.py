"""Finding what else is worth testing: in the images, and inside the model."""
