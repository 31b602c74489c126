// Lets g++ compile a .cu file and run its threads one after another.
// There is no __syncthreads or shared memory, so a kernel that needs them fails to compile.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <utility>

#define __global__
#define __device__ static inline

using std::abs;
using std::max;
using std::min;

static thread_local struct { int x; } threadIdx, blockIdx, blockDim, gridDim;

static inline int atomicAdd(int* at, int value) {
    const int before = *at;
    *at = (int)((unsigned)before + (unsigned)value);
    return before;
}

static inline int __dp4a(int one, int other, int sum) {
    const auto product = [=](int at) { return (int8_t)(one >> at) * (int8_t)(other >> at); };
    return sum + product(0) + product(8) + product(16) + product(24);
}

template <class... Argument, size_t... N>
static void call(void (*kernel)(Argument...), void** values, std::index_sequence<N...>) {
    kernel(*(Argument*)values[N]...);
}

template <class... Argument>
static void launch(void (*kernel)(Argument...), int blocks, int threads, int reversed,
                   void** values) {
    gridDim.x = blocks;
    blockDim.x = threads;
    for (long n = 0, all = (long)blocks * threads; n < all; ++n) {
        const long thread = reversed ? all - 1 - n : n;
        blockIdx.x = thread / threads;
        threadIdx.x = thread % threads;
        call(kernel, values, std::index_sequence_for<Argument...>());
    }
}
