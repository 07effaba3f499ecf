"""The public sets that only training and evaluation read."""
