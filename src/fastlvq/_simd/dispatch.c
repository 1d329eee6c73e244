#include "dispatch.h"

#if defined(__x86_64__)
#include <cpuid.h>

#define HAS(word, bits) (((word) & (bits)) == (bits))

/* CPUID directly: __builtin_cpu_supports needs a run-time library that clang-cl does not link. */
int fl_supported_level(void) {
    const unsigned ymm_state = 0x06, zmm_state = 0xe6;
    unsigned a, b, c, d, saved_state;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !HAS(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return FL_BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved_state), "=d"(d) : "c"(0));
    if (!HAS(saved_state, ymm_state) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !HAS(b, bit_AVX2))
        return FL_BASELINE;
    if (HAS(saved_state, zmm_state) &&
        HAS(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL))
        return FL_AVX512;
    return FL_AVX2;
}

int fl_supports_vnni(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && HAS(c, bit_AVX512VNNI);
}
#else
int fl_supported_level(void) { return FL_BASELINE; }
int fl_supports_vnni(void) { return 0; }
#endif
