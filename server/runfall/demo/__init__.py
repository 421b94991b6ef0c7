"""A made-up working day, written as the agents' own files so that it takes the same way as a real one."""
