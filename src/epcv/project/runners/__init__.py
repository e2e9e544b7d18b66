"""Task runners, such as make and tox. Each module reads one runner's file, and says what a command of it runs."""
