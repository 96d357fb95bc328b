"""The C++ kernels behind the Ops protocol."""
