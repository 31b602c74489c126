// Column balancing, with resampling to the working scale in the same pass. See balance.py.

// One thread per column and share of the rows.
extern "C" __global__ void column_sums(const unsigned char* raw, const int* rows, int* sums,
                                       int row_count, int width, int shares) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= width * shares) return;
    const int x = i % width;
    int sum = 0;
    for (int row = i / width; row < row_count; row += shares) sum += raw[rows[row] * width + x];
    atomicAdd(sums + x, sum);
}

__device__ float mix(float a, float b, float share) { return a + (b - a) * share; }

// One thread per canvas pixel.
extern "C" __global__ void balance(const unsigned char* raw, const float* darks, const float* gains,
                                   const float* rows, const float* columns, unsigned char* canvas,
                                   int raw_width, int height, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= height * width) return;
    const float* row = rows + 3 * (i / width);
    const float* column = columns + 3 * (i % width);
    const unsigned char* upper = raw + (int)row[0] * raw_width;
    const unsigned char* lower = raw + (int)row[1] * raw_width;
    float sides[2];
    for (int side = 0; side < 2; ++side) {
        const int x = (int)column[side];
        sides[side] = fmaxf(mix(upper[x], lower[x], row[2]) - darks[x], 0.0f) * gains[x];
    }
    canvas[i] = (unsigned char)fminf(mix(sides[0], sides[1], column[2]) + 0.5f, 255.0f);
}
