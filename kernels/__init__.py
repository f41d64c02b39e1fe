"""The OpenCL C sources of the ready kernels, installed as ``splitcl.cl``."""
