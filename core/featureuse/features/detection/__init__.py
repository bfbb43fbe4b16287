"""Finding the lesion, coloured patches and clear skin where no mask was drawn. Rules only: nothing here is learned."""
