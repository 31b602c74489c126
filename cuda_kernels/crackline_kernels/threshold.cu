// Thresholding, one thread per tile pixel. Tokens come out in no fixed order. See threshold.py.

__device__ void append(int* tokens, int* count, int y, int x, int weight) {
    int* token = tokens + 3 * atomicAdd(count, 1);
    token[0] = y;
    token[1] = x;
    token[2] = weight;
}

extern "C" __global__ void threshold_grey(const unsigned char* canvas, const int* origins,
                                          const float* levels, int* tokens, int* count, int tiles,
                                          int size, int height, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= tiles * size * size) return;
    const int n = i / (size * size);
    const int y = origins[2 * n] + i / size % size, x = origins[2 * n + 1] + i % size;
    if (y >= 0 && y < height && canvas[y * width + x] < levels[n]) append(tokens, count, y, x, 255);
}

extern "C" __global__ void threshold_evidence(const float* evidence, const int* origins,
                                              int* tokens, int* count, int tiles, int size,
                                              float level) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= tiles * size * size || !(evidence[i] > level)) return;
    const int n = i / (size * size);
    append(tokens, count, origins[2 * n] + i / size % size, origins[2 * n + 1] + i % size,
           (int)(evidence[i] * 254.0f) + 1);
}
