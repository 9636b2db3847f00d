"""What a plan's symbols, labels and colours mean, and what to advise when one means nothing yet."""
