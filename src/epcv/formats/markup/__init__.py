"""Reading and writing Markdown, JSON with comments, and Jira's wiki markup."""
