"""Tables, images and masks, as users save them."""
