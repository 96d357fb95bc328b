#include "dispatch.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace shiftright {

namespace avx512_vnni { extern const Kernels kKernels; }
namespace avx_vnni { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace neon_dot { extern const Kernels kKernels; }
namespace portable { extern const Kernels kKernels; }

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> found;
#if defined(__x86_64__)
  // Older compilers have no __builtin_cpu_supports name for F16C or AVX-VNNI.
  unsigned a = 0, b = 0, c = 0, d = 0;
  const bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
  const bool has_avx_vnni = __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & (1u << 4));
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
      found.push_back(&avx512_vnni::kKernels);
    if (has_avx_vnni) found.push_back(&avx_vnni::kKernels);
    found.push_back(&avx2::kKernels);
  }
#elif defined(__aarch64__) && defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) found.push_back(&neon_dot::kKernels);
#elif defined(__aarch64__) && defined(__APPLE__)
  found.push_back(&neon_dot::kKernels);  // every Apple silicon Mac has the dot product
#endif
  found.push_back(&portable::kKernels);
  return found;
}

}  // namespace shiftright
