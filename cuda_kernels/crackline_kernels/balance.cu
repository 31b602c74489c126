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
extern "C" __global__ void balance(const unsigned char* raw, const float* gains, const float* rows,
                                   const float* columns, unsigned char* canvas, int raw_width,
                                   int height, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= height * width) return;
    const float* row = rows + 3 * (i / width);
    const float* column = columns + 3 * (i % width);
    const unsigned char* upper = raw + (int)row[0] * raw_width;
    const unsigned char* lower = raw + (int)row[1] * raw_width;
    const int left = (int)column[0], right = (int)column[1];
    const float value = mix(mix(upper[left], lower[left], row[2]) * gains[left],
                            mix(upper[right], lower[right], row[2]) * gains[right], column[2]);
    canvas[i] = (unsigned char)fminf(value + 0.5f, 255.0f);
}
