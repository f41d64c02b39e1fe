"""Devices, programs, buffers and lanes: the driver calls."""
