"""What became of each check and row of a changed test. The rules turn the result into signals."""
