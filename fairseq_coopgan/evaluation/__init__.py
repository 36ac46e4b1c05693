"""What `coopgan sweep` measures and draws."""
