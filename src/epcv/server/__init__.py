"""Reaching Prefect: the user's server, or the embedded one. Importing these modules does not import Prefect."""
