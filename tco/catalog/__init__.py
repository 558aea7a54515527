"""What ships with tco: the device table."""
