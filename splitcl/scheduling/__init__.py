"""Rates, and who takes the next chunk. Pure: no driver, no Dask."""
