"""Finding the phrases that mark a phenotype."""
