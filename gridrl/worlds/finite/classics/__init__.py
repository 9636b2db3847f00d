"""The finite worlds of the textbooks, the papers and Gymnasium."""
