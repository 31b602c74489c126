// The lane network's inputs, with one thread per value. See tones.py.

constexpr int CELL_PX = 8;
constexpr float DARK_GREY = 4.0f, LEAST_CONTRAST = 0.008f, MOST_CONTRAST = 0.12f;
constexpr float MOST_DETAIL = 6.0f, TONE_GAIN = 8.0f, CONTRAST_GAIN = 20.0f;
constexpr float DETAIL_STEPS = 21.0f, TONE_STEPS = 12.0f, CONTRAST_STEPS = 48.0f;

__device__ unsigned char to_byte(float value, float steps) {
    return (int)fminf(fmaxf(value * steps + 128.5f, 0.0f), 255.0f);
}

__device__ float root(unsigned char grey) { return sqrtf(grey + DARK_GREY); }

__device__ float detail_at(const unsigned char* grey, const float* inverse, int width, int y,
                           int x) {
    return root(grey[y * width + x]) * inverse[y / 4 * (width / 4) + x / 4] - 1.0f;
}

extern "C" __global__ void root_means(const unsigned char* grey, float* cells, int rows,
                                      int columns) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, width = columns * CELL_PX;
    if (i >= rows * columns) return;
    const unsigned char* corner = grey + (i / columns * width + i % columns) * CELL_PX;
    float total = 0;
    for (int x = 0; x < CELL_PX; ++x) {
        float sum = 0;
        for (int y = 0; y < CELL_PX; ++y) sum += root(corner[y * width + x]);
        total += sum;
    }
    cells[i] = total / (CELL_PX * CELL_PX);
}

extern "C" __global__ void box_means(const float* plane, float* means, int rows, int columns,
                                     int step, int reach) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, row = i / columns, column = i % columns;
    if (row >= rows) return;
    const int top = max(row - reach, 0) * step, bottom = min(row + reach + 1, rows) * step;
    const int left = max(column - reach, 0) * step, right = min(column + reach + 1, columns) * step;
    float total = 0;
    for (int x = left; x < right; ++x) {
        float sum = 0;
        for (int y = top; y < bottom; ++y) sum += plane[y * columns * step + x];
        total += sum;
    }
    means[i] = total / ((bottom - top) * (right - left));
}

extern "C" __global__ void blend(const float* plane, float* enlarged, int rows, int columns,
                                 int factor, int inverts) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, width = columns * factor;
    if (i >= rows * factor * width) return;
    const float y = fmaxf((i / width + 0.5f) * (1.0f / factor) - 0.5f, 0.0f);
    const float x = fmaxf((i % width + 0.5f) * (1.0f / factor) - 0.5f, 0.0f);
    const int top = (int)y, left = (int)x;
    float sides[2];
    for (int side = 0; side < 2; ++side) {
        const float* line = plane + min(top + side, rows - 1) * columns;
        float a = line[left], b = line[min(left + 1, columns - 1)];
        if (inverts) a = 1.0f / a, b = 1.0f / b;
        sides[side] = a + (b - a) * (x - left);
    }
    enlarged[i] = sides[0] + (sides[1] - sides[0]) * (y - top);
}

extern "C" __global__ void roughness(const unsigned char* grey, const float* inverse, float* cells,
                                     int rows, int columns) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, width = columns * CELL_PX;
    if (i >= rows * columns) return;
    const int top = i / columns * CELL_PX, left = i % columns * CELL_PX;
    float total = 0;
    for (int x = left; x < left + CELL_PX; x += 2) {
        float sum = 0;
        for (int y = top; y < top + CELL_PX; y += 2)
            sum += fminf(fabsf(detail_at(grey, inverse, width, y, x)), MOST_CONTRAST);
        total += sum;
    }
    cells[i] = total / (CELL_PX * CELL_PX / 4);
}

extern "C" __global__ void detail(const unsigned char* grey, const float* inverse,
                                  const float* contrast, unsigned char* image, int height,
                                  int width, int rim) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, y = i / width, x = i % width;
    if (y >= height) return;
    const float rough = contrast[y / CELL_PX * (width / CELL_PX) + x / CELL_PX] + LEAST_CONTRAST;
    const float value = detail_at(grey, inverse, width, y, x) * (1.0f / rough);
    image[(rim + y) * (width + 2 * rim) + rim + x] =
        to_byte(fminf(fmaxf(value, -MOST_DETAIL), MOST_DETAIL), DETAIL_STEPS);
}

extern "C" __global__ void tone(const float* cells, const float* broad, const float* contrast,
                                unsigned char* image, int rows, int columns, int rim) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= rows * columns) return;
    unsigned char* pair = image + 2 * ((rim + i / columns) * (columns + 2 * rim) + rim + i % columns);
    pair[0] = to_byte((float)(TONE_GAIN * log((double)(cells[i] / broad[i]))), TONE_STEPS);
    pair[1] = to_byte(CONTRAST_GAIN * (contrast[i] + LEAST_CONTRAST), CONTRAST_STEPS);
}
