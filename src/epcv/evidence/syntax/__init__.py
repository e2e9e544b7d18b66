"""Reading changed code as syntax trees. All that is known about a language is data, in `languages/`."""
