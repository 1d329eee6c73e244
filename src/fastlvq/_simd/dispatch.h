/* Run-time choice of the instruction set. */
#ifndef FASTLVQ_DISPATCH_H
#define FASTLVQ_DISPATCH_H

enum { FL_BASELINE, FL_AVX2, FL_AVX512 };

/* The best level that this CPU and its operating system support. */
int fl_supported_level(void);

/* Whether a CPU of level FL_AVX512 also has the integer dot products of AVX512-VNNI. */
int fl_supports_vnni(void);

/* FL_DECLARE_TABLES(type, name) declares the tables that FL_EXPORT(name) defines, and
 * FL_TABLE(name, level) picks one. `name` ends in _f32 or _f64. */
#if defined(__x86_64__)
#define FL_DECLARE_TABLES(type, name) extern const type name##_baseline, name##_avx2, name##_avx512
#define FL_TABLE(name, level) \
    ((level) == FL_AVX512 ? &name##_avx512 : (level) == FL_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define FL_DECLARE_TABLES(type, name) extern const type name##_baseline
#define FL_TABLE(name, level) (&name##_baseline)
#endif

#endif
