"""The engine for latent classes: mixtures of products, with each column as a frequency table."""
