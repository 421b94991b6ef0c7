"""What happens in the day. All of it is invented."""
