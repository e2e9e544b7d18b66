"""What `epcv finish` does: the commit message, the description, the squash and the push."""
