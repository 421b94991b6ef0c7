"""Reading other programs' files as they change, with no knowledge of any agent."""
