"""Pictures and sentences as vectors."""
