"""Config files: reading, merging, trusting, saving and watching them."""
