// Into and out of the networks' bytes, with one thread per value. See features.py.

constexpr float PLANE_STEPS = 60.0f, DARK_STEPS = 2 * 32.0, FAINT_STEPS = 0.3 * 32.0;
constexpr float DARKS_FROM = -2.2f, DARKS_TO = -0.3f;

__device__ unsigned char to_byte(float value, float steps) {
    return (int)fminf(fmaxf(value * steps + 128.5f, 0.0f), 255.0f);
}

extern "C" __global__ void to_bytes(const float* plane, unsigned char* image, int height,
                                    int width, int rim) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= height * width) return;
    image[(rim + i / width) * (width + 2 * rim) + rim + i % width] = to_byte(plane[i], PLANE_STEPS);
}

extern "C" __global__ void dark_pairs(const float* windows, unsigned char* pairs, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    pairs[2 * i] = to_byte(fminf(fmaxf(windows[i], DARKS_FROM), DARKS_TO) - DARKS_TO, DARK_STEPS);
    pairs[2 * i + 1] = to_byte(windows[i], FAINT_STEPS);
}

extern "C" __global__ void probabilities(const unsigned char* logits, const int* picks,
                                         const float* sigmoid, float* out, int planes, int rows,
                                         int columns, int step) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= planes * rows * columns) return;
    const int pick = picks[i / (rows * columns) * columns + i % columns];
    out[i] = sigmoid[logits[i / columns % rows * step + pick]];
}

extern "C" __global__ void split_joints(float* lines, const float* joints, int height, int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= height * width) return;
    const float joint = lines[i] * joints[i / width / 4 * (width / 4) + i % width / 4];
    lines[2 * height * width + i] = joint;
    lines[i] -= joint;
}
