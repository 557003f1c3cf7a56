"""What the services share. Internal."""
