"""Second opinions on a verdict: edits of the images, and TCAV."""
