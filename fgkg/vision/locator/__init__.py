"""Finds where the dressed people are, from the encoder's pass, so that the detector looks only there."""
