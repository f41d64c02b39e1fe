"""Arguments, geometry, windows and merge rules. Pure: no driver, no Dask."""
