// For tests only. Wine 8 has no bcryptprimitives.dll, from which Rust's extension modules take this.
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* data, SIZE_T size) { return RtlGenRandom(data, size); }
