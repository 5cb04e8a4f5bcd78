// What g++ needs to build a generated file for the host. driver.cc runs one thread at a time, so nothing is atomic.

#define __global__
#define __device__
#define __shared__ static
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__
#define __launch_bounds__(threads)

#define memcpy __builtin_memcpy
#define __popcll __builtin_popcountll
#define __threadfence() (void)0

#define UNARY(name) double name(double); float name##f(float);
#define BINARY(name) double name(double, double); float name##f(float, float);

extern "C" {
extern struct Dim { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();
void fake_count(const char *name);
void *malloc(unsigned long bytes);
void free(void *block);

UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10)
UNARY(log1p) UNARY(cbrt) UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma) UNARY(sqrt) UNARY(floor) UNARY(ceil)
UNARY(trunc) UNARY(rint) UNARY(fabs)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod) BINARY(nextafter) BINARY(remainder) BINARY(copysign)
}

// A raw kernel's parameters come 16 bytes apart. Braces evaluate in order.
template <class... T> void call_raw(void (*kernel)(T...), const char *cells) {
    struct Call { Call(void (*kernel)(T...), T... values) { kernel(values...); } };
    Call{kernel, *(const T *)((cells += 16) - 16)...};
}

template <class... T> const unsigned *sizes_of(void (*)(T...)) {
    static const unsigned sizes[] = {sizeof(T)..., 0};
    return sizes;
}

inline int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }

#define ATOMIC(name, result) template <class T> T name(T *at, T x) { T old = *at; *at = result; return old; }
ATOMIC(atomicAdd, old + x)
ATOMIC(atomicAnd, old & x)
ATOMIC(atomicOr, old | x)
ATOMIC(atomicXor, old ^ x)
ATOMIC(atomicMin, x < old ? x : old)
ATOMIC(atomicMax, x > old ? x : old)
ATOMIC(atomicExch, x)
ATOMIC(atomicInc, old >= x ? 0 : old + 1)

template <class T> T atomicCAS(T *at, T expected, T x) {
    fake_count("atomicCAS");
    return *at == expected ? atomicExch(at, x) : *at;
}

// As on the hardware, subnormals count as zero.
inline float atomicAdd(float *at, float x) {
    auto flushed = [](float value) { return fabsf(value) < 0x1p-126f ? copysignf(0, value) : value; };
    return atomicExch(at, flushed(flushed(*at) + flushed(x)));
}
