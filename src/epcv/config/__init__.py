"""The settings in epcv.toml."""
