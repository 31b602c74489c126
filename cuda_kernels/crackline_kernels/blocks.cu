// Block statistics, and the contrast-normalised windows that the networks read. See blocks.py.

constexpr int CELL_PX = 32;
constexpr float CLIP_CONTRASTS = 6.0f, PLANE_STEPS = 60.0f;
constexpr float DARK_FROM = -2.2f, DARK_TO = -0.5f, REST_SHARE = 0.06f;

__device__ int darkest_of_four(const unsigned char* at, int width) {
    return min(min((int)at[0], (int)at[width]), min((int)at[1], (int)at[width + 1]));
}

// One thread per line of a cell.
extern "C" __global__ void cell_moments(const unsigned char* canvas, int* moments, int height,
                                        int cells_across, int darkest) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, step = darkest ? 2 : 1;
    if (i >= height * cells_across || i / cells_across % step) return;
    int sum = 0, squares = 0;
    for (int x = 0; x < CELL_PX; x += step) {
        const unsigned char* at = canvas + i * CELL_PX + x;
        const int grey = darkest ? darkest_of_four(at, cells_across * CELL_PX) : at[0];
        sum += step * step * grey;
        squares += step * step * grey * grey;
    }
    int* cell = moments + 2 * (i / cells_across / CELL_PX * cells_across + i % cells_across);
    atomicAdd(cell, sum);
    atomicAdd(cell + 1, squares);
}

// One thread per column of a block.
extern "C" __global__ void block_histograms(const unsigned char* canvas, const int* origins,
                                            int* histograms, int count, int size, int height,
                                            int width) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count * size) return;
    const int n = i / size, top = origins[2 * n], x = origins[2 * n + 1] + i % size;
    if (x < 0 || x >= width) return;
    for (int y = max(top, 0); y < min(top + size, height); ++y)
        atomicAdd(histograms + 256 * n + canvas[y * width + x], 1);
}

struct Between {
    int first, second;
    float share;
};

__device__ Between between_cells(int pixel, int step, int cells) {
    const int halves = 2 * pixel + step + CELL_PX, second = halves / (2 * CELL_PX);
    return {max(second - 1, 0), min(second, cells - 1), halves % (2 * CELL_PX) / (2.0f * CELL_PX)};
}

__device__ float interpolate(const float* map, int cells_across, Between row, Between column) {
    const float* upper = map + 2 * row.first * cells_across;
    const float* lower = map + 2 * row.second * cells_across;
    const int left = 2 * column.first, right = 2 * column.second;
    const float a = upper[left] * (1.0f - column.share) + upper[right] * column.share;
    const float b = lower[left] * (1.0f - column.share) + lower[right] * column.share;
    return a + (b - a) * row.share;
}

__device__ float normalised(const unsigned char* canvas, const float* contrast, int height,
                            int width, int y, int x, int step, int darkest) {
    const unsigned char* at = canvas + y * width + x;
    const float grey = step == 1 ? at[0]
                       : darkest ? darkest_of_four(at, width)
                                 : (at[0] + at[1] + at[width] + at[width + 1] + 2) >> 2;
    const int cells_across = width / CELL_PX;
    const Between row = between_cells(y, step, height / CELL_PX);
    const Between column = between_cells(x, step, cells_across);
    const float level = interpolate(contrast, cells_across, row, column);
    const float gain = interpolate(contrast + 1, cells_across, row, column);
    const float value = fminf(fmaxf((grey - level) * gain, -CLIP_CONTRASTS), CLIP_CONTRASTS);
    const float dark = fminf(fmaxf(value, DARK_FROM), DARK_TO) - DARK_TO;
    return darkest && step == 2 ? REST_SHARE * value + dark : value;
}

// One thread per window pixel.
extern "C" __global__ void cut_windows(const unsigned char* canvas, const float* contrast,
                                       const int* origins, float* windows, int count, int height,
                                       int width, int step, int canvas_height, int canvas_width,
                                       int darkest) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count * height * width) return;
    const int n = i / (height * width);
    const int y = min(max(origins[2 * n] + i / width % height * step, 0), canvas_height - step);
    const int x = origins[2 * n + 1] + i % width * step;
    windows[i] = normalised(canvas, contrast, canvas_height, canvas_width, y, x, step, darkest);
}

// One thread per four pixels of the canvas.
extern "C" __global__ void dark_plane(const unsigned char* canvas, const float* contrast,
                                      unsigned char* image, int height, int width, int rim) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, y = i / (width / 2), x = i % (width / 2);
    if (y >= height / 2) return;
    const float value = normalised(canvas, contrast, height, width, 2 * y, 2 * x, 2, true);
    image[(rim + y) * (width / 2 + 2 * rim) + rim + x] = (int)(value * PLANE_STEPS + 128.5f);
}
