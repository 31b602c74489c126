// Finds the parts of each line that do not show pavement. See imagery.py.

enum Fault { USABLE, BLACK, SATURATED, BLANK, FLAT };
constexpr float FLAT_SHARE = 0.125f;

// One thread per strip of a line.
extern "C" __global__ void classify_strips(const unsigned char* raw, const float* limits,
                                           unsigned char* faults, int height, int width,
                                           int strips, int lag) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= height * strips) return;
    const int y = i / strips, strip = i % strips;
    const int left = strip * width / strips, right = (strip + 1) * width / strips;
    const int other = y >= lag ? y - lag : min(y + lag, height - 1);
    const unsigned char* line = raw + y * width;
    int total = 0, across = 0, along = 0;
    for (int x = left; x < right; ++x) {
        total += line[x];
        along += abs(line[x] - raw[other * width + x]);
        if (x >= lag) across += abs(line[x] - line[x - lag]);
    }
    const int texture = other == y ? across : min(across, along);
    const float count = right - left;
    faults[i] = total < limits[0] * count                  ? BLACK
                : total > limits[1] * count                ? SATURATED
                : texture < limits[2] * count * FLAT_SHARE ? FLAT
                : texture < limits[2] * count              ? BLANK
                                                           : USABLE;
}
