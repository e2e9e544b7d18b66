"""What a gate shows, and how it is answered."""
