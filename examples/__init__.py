"""The project and the scripted model that `epcv demo` uses."""
