"""Holds `aiobench load` against the real model loaders. Run it by `scripts/compare_loaders.sh`."""
