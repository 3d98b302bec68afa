"""Which run is published, and keeping its stored lists up to date."""
