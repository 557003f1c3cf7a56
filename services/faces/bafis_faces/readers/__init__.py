"""What is read from a face or a whole image, once faces are found."""
