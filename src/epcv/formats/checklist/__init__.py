"""Plans whose tasks are Markdown check boxes."""
